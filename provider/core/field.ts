import type { Json, JsonObject } from "../util/json";
import { getAt } from "../util/path";
import type { Retention } from "./consent";
import type { Fault } from "./fault";
import type { KubeObject } from "./objects";
import type { Shape } from "./shape";

/** A resource's arguments in canonical form. */
export type Values = JsonObject;

/** What it takes to change a field. */
export type Effect =
  /** Written in place. */
  | "patch"
  /** Written in place; members then restart one at a time. */
  | "roll"
  /** Volumes grow in place. A smaller value is a `discard`. */
  | "grow"
  /** A new object. */
  | "replace"
  /** A replace that deletes data. Refused until `volumeRetention: "Delete"` has been applied. */
  | "discard"
  /** A replace that restores a snapshot over the data. Removing the value only updates the state, like `record`. */
  | "restore"
  | "refuse"
  /** Updates only the state. The value is not stored in the cluster, but refresh or destroy needs it. */
  | "record"
  /** The value affects how an operation runs, and changing it is never a diff. */
  | "none";

/** The dotted paths into a resource's arguments. It looks through Pulumi's inputs, and stops at maps and lists. */
export type PathOf<Args> = Args extends { apply: unknown } | Promise<unknown> | readonly unknown[]
  ? never
  : Args extends object
    ? string extends keyof Args
      ? never
      : { [Key in keyof Args & string]: Key | `${Key}.${PathOf<Args[Key]>}` }[keyof Args & string]
    : never;

/** One row of a field table. A table types its rows with `PathOf` its arguments. */
export interface Field<Path extends string = string> {
  path: Path;
  shape: Shape;
  effect: Effect;
  /** One sentence on what a change means. */
  consequence: string;
  /** The report's sentence for one known change, where `consequence` covers several. Null means that none is needed. */
  outcome?(before: Json | undefined, after: Json | undefined): string | null;
  default?: Json;
  /** A default that is chosen once. Left out, the field keeps its value in state. */
  kept?: {
    /** The value for a resource that is not in state, from the objects that exist under its name. */
    initial(existing: readonly KubeObject[], values: Values): Json | undefined;
    /** Why a value has to be declared in order to stay, if it has to. */
    whyNot(value: Json | undefined): string | undefined;
  };
  /** What to say when it is missing. */
  required?: { fix: string };
  /** An optional parent. The default and `required` apply only when that parent has a value. */
  within?: string;
  /** Other tools may also set this field or its keys, so only what the program has declared is compared or removed. */
  shared?: boolean;
  /** Removes what the server adds to the value or drops from it, so that the two can be compared. */
  withoutDefaults?(value: Json): Json;
  /** The default is written by leaving the field out. */
  omitDefault?: boolean;
  /** The provider applies a new value in stages, so an intermediate value must not be blamed on a webhook. */
  staged?: boolean;
  /** May hold secrets, so messages name its keys and never its values. */
  freeForm?: boolean;
  /** The resource has no output for it. */
  inputOnly?: boolean;
}

/** The name of a resource's class, such as "StorageClass". */
export type ResourceType = string;

/** All that is known about a resource without a cluster. */
export interface FieldTable {
  type: ResourceType;
  fields: readonly Field[];
  /** The argument that names the object in place of `metadata`, for a resource that does not own its object. */
  namedBy?: string;
  /** For a resource of several objects: what stands for their name in its id and in messages. */
  nameOf?(values: Values): string;
  retention?: Retention;
  /** By state format: brings the stored outputs of that format up to the next. */
  upgraders?: Record<number, (outputs: JsonObject) => JsonObject>;
  /** Rules that span fields. Values may be unknown. */
  crossCheck?(values: Values): Fault[];
  /** Runs in the user's program, and summarises for one resource what the other resources of its type declare. */
  foresee?(args: Values, peers: readonly Peer[]): Json | undefined;
  /** Outputs that follow from the arguments. They are returned among the inputs, so a preview knows them. */
  derived?: Record<string, (values: Values) => Json | undefined>;
}

/** Another resource of the same type. Its arguments are as given, and an output among them counts as unknown. */
export interface Peer {
  args: Values;
  isInSameCluster: boolean;
}

/** What a row may say beyond its path, shape and effect. */
export type FieldOptions = Partial<Omit<Field, "path">>;

/** Whether the field lives in the cluster, and not in the state alone. */
export function isSent(field: Field): boolean {
  return field.effect !== "record" && field.effect !== "none";
}

/** The argument that holds the field. */
export function topLevelName({ path }: Field): string {
  return path.replace(/\..*/, "");
}

/** The argument that holds the object's name and namespace. */
export function nameHolderOf({ namedBy }: Pick<FieldTable, "namedBy">): string {
  return namedBy ?? "metadata";
}

export function nameIn(table: Pick<FieldTable, "namedBy" | "nameOf">, values: Values): Json | undefined {
  return table.nameOf?.(values) ?? getAt(values, `${nameHolderOf(table)}.name`);
}

/** Whether the field is the object's name or namespace. */
export function namesObject({ path, effect }: Field): boolean {
  return effect === "replace" && /^\w+\.(name|namespace)$/.test(path);
}

export function outputNames(table: FieldTable): string[] {
  return [...table.fields.filter((field) => !field.inputOnly).map(topLevelName), ...derivedOutputs(table)];
}

export function derivedOutputs(table: FieldTable): string[] {
  return ["name", ...Object.keys(table.derived ?? {})];
}

/** The values, together with the outputs that follow from them. */
export function withDerived(table: FieldTable, values: Values): Values {
  const derived = Object.entries(table.derived ?? {}).map(([output, derive]) => [output, derive(values)]);
  return { ...values, name: nameIn(table, values), ...Object.fromEntries(derived) };
}

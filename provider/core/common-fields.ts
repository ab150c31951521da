import { isObject } from "../util/json";
import { getAt } from "../util/path";
import { quoted } from "../util/wording";
import { type Field, type FieldTable, nameHolderOf, nameIn, type Values } from "./field";
import { labelValue, qualifiedName, qualifiedNameInAnyCase, type Rule } from "./names";
import { isMark } from "./ownership";
import { limited, object, oneOf, type Shape, stringMap, text } from "./shape";

export const labels: Shape = stringMap(qualifiedName, labelValue);

export const annotations: Shape = limited(
  stringMap((key) => (isMark(key) ? "is reserved for ownership marks. Remove it." : qualifiedNameInAnyCase(key))),
  { kibibytes: 256 },
);

// An empty string is probably an unset variable, so it must not fall back to the default kubeconfig.
const kubeconfigText = text((value) => (value === "" ? "is empty. Give a path or text, or leave it out." : undefined), {
  keepEmpty: true,
});

const kubeconfig: Shape = {
  type: "path, text or object",
  read: (value, path, faults) => (isObject(value) ? value : kubeconfigText.read(value, path, faults)),
};

export function nameField(rule: Rule, consequence: string): Field<"metadata.name"> {
  return {
    path: "metadata.name",
    shape: text(rule),
    effect: "replace",
    consequence,
    required: { fix: "Leave it out to use the resource's name." },
  };
}

const OTHERS_KEYS = "Keys that the program never declared are left alone.";

/** For a field whose old and new values say it all. */
export const selfEvident = (): null => null;

/** The outcome of a switch, which is off while it is unset. */
export function switching(on: string, off: string): Field["outcome"] {
  return (before, after) => (after === true ? on : before === true ? off : null);
}

const TAGS = { effect: "patch", consequence: OTHERS_KEYS, outcome: selfEvident, shared: true, freeForm: true } as const;

export const METADATA_FIELDS: readonly Field<"metadata.labels" | "metadata.annotations">[] = [
  { path: "metadata.labels", shape: labels, ...TAGS },
  { path: "metadata.annotations", shape: annotations, ...TAGS },
];

export const CLUSTER_FIELD: Field<"cluster"> = {
  path: "cluster",
  shape: object({ kubeconfig, context: text() }),
  effect: "record",
  consequence: "The new value must lead to the same cluster.",
  freeForm: true,
};

export const CONTROL_FIELDS: readonly Field<"adopt" | "cluster">[] = [
  {
    path: "adopt",
    shape: oneOf(true, false, "force"),
    effect: "none",
    consequence: "It matters only when the object already exists and this resource does not own it.",
  },
  CLUSTER_FIELD,
];

export interface ObjectName {
  name: string;
  namespace?: string;
}

export function objectName(values: Values, table: Pick<FieldTable, "namedBy" | "nameOf"> = {}): ObjectName {
  const holder = nameHolderOf(table);
  const namespace = getAt(values, `${holder}.namespace`);
  return { name: String(nameIn(table, values)), ...(typeof namespace === "string" && { namespace }) };
}

/** The Pulumi id: `name`, or `namespace/name`. */
export function idOf({ name, namespace }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** How messages name an object, such as `StorageClass "fast"`. */
export function labelOf(type: { kind: string }, target: ObjectName): string {
  return `${type.kind} ${quoted(idOf(target))}`;
}

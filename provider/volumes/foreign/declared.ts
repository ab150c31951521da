// What a program declares for claims that another tool owns, and how those claims compare with it.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { isStanding, type KubeObject } from "../../core/objects";
import { type Claim, type ClaimSpec, classNameOf, type Pod } from "../../kube/objects";
import {
  applyMergePatch,
  equal,
  hasUnknown,
  isObject,
  type Json,
  keysOf,
  member,
  type StringMap,
} from "../../util/json";
import { childPath } from "../../util/path";
import { bytesOf } from "../../util/quantity";
import { capacityOf, isBound, requestOf, sizeOf, withClass, withSize } from "../claims";
import { ATTRIBUTES_CLASS } from "../fields";
import type { MoveOrder, Moves } from "../move/live";
import { provisionedSpec } from "../move/misfit";
import { isOfMove } from "../move/record";
import type { Setting } from "./fields";

export interface ClaimsLive {
  at: number;
  claims: Claim[];
  /** At least the pods that a growth has to reckon with. */
  pods: Pod[];
  moves: Moves;
}

/** Claims that share their settings: those of one claim template, or all that a `ClaimVolumes` selects. */
export interface Selection {
  /** The name of the claim template, by which the settings are given. */
  key?: string;
  /** The template itself, if it is ours to change. */
  template?: Claim;
  /** The size in the template, whoever may change that. */
  templateSize?: bigint;
  includes(claim: Claim): boolean;
}

export interface Volumes extends Selection {
  /** Without the values that a preview does not know yet. */
  asked: ClaimSpec;
  /** Null removes a key. */
  metadata: Record<"labels" | "annotations", Record<string, string | null>>;
  /** Whether the program has lowered the size. Otherwise a larger claim is one that others have grown, and stays. */
  shrinks: boolean;
  claims: Claim[];
  /** The bound claims that need another volume. */
  moving: Claim[];
  /** The other bound claims. Kubernetes lets only a bound claim change. */
  bound: Claim[];
  /** Those of `bound` that lack the asked attributes class. */
  switching: Claim[];
}

export function settingIn(values: Values | undefined, setting: Setting, { key }: Selection): Json | undefined {
  return key === undefined ? values?.[setting] : member(values?.[setting], key);
}

export function pathOf(setting: Setting, { key }: Selection): string {
  return key === undefined ? setting : childPath(setting, key);
}

export function allowsMoves({ values }: Goal): boolean {
  return values.allowVolumeMigration === true || hasUnknown(values.allowVolumeMigration);
}

/** In state's facts: the sizes that a shrink has yet to reach. A create that fails has no earlier size to show that. */
export const SHRINKING = "shrinking";

function isLowered(goal: Goal, selection: Selection, asked: ClaimSpec): boolean {
  const { applied } = goal;
  const [size, before] = [requestOf(asked), bytesOf(settingIn(applied?.values, "storage", selection))];
  if (size === 0n) return false;
  if (size === before) return size === bytesOf(member(applied?.facts?.[SHRINKING], selection.key ?? ""));
  const isBelowTemplate = selection.templateSize === undefined ? undefined : size < selection.templateSize;
  // A first size that is at least the template's may be meant as a minimum.
  return size < before || (before === 0n && allowsMoves(goal)) || (isBelowTemplate ?? before === 0n);
}

export function volumesIn(goal: Goal, all: readonly Claim[], selection: Selection): Volumes {
  const known = (setting: Setting): Json | undefined => {
    const value = settingIn(goal.values, setting, selection);
    return hasUnknown(value) ? undefined : value;
  };
  const [storage, storageClassName, attributes] = (["storage", "storageClassName", ATTRIBUTES_CLASS] as const).map(
    (setting) => known(setting) as string | undefined,
  );
  const asked = withSize({ storageClassName, [ATTRIBUTES_CLASS]: attributes }, storage);
  const metadata = { labels: withRemovals(known("labels")), annotations: withRemovals(known("annotations")) };
  const shrinks = isLowered(goal, selection, asked);
  const claims = all.filter((claim) => isStanding(claim) && !isOfMove(claim) && selection.includes(claim));
  const moving = claims.filter((claim) => isBound(claim) && destinationFor({ asked, shrinks }, claim));
  const bound = claims.filter((claim) => isBound(claim) && !moving.includes(claim));
  const switching = bound.filter(({ spec }) => lacksAttributes(spec, asked));
  return { ...selection, asked, metadata, shrinks, claims, moving, bound, switching };
}

function withRemovals(declared: Json | undefined): Record<string, string | null> {
  const entries = keysOf(declared).map((key) =>
    key.endsWith("-") ? [key.slice(0, -1), null] : [key, member(declared, key)],
  );
  return isObject(declared) ? Object.fromEntries(entries) : {};
}

export function lacksAttributes(spec: ClaimSpec, asked: ClaimSpec): boolean {
  return asked[ATTRIBUTES_CLASS] !== undefined && spec[ATTRIBUTES_CLASS] !== asked[ATTRIBUTES_CLASS];
}

/** The class of the claim or else of its volume, whichever is not the asked one. */
export function otherClassOf(claim: Claim, { storageClassName }: ClaimSpec): string | undefined {
  if (storageClassName === undefined) return undefined;
  const classes = [classNameOf(claim) ?? "", provisionedSpec(claim).storageClassName ?? ""];
  return classes.find((name) => name !== storageClassName);
}

export function hasOtherClass(claim: Claim, asked: ClaimSpec): boolean {
  return otherClassOf(claim, asked) !== undefined;
}

export function isTooLarge({ asked, shrinks }: Pick<Volumes, "asked" | "shrinks">, claim: Claim): boolean {
  return shrinks && requestOf(provisionedSpec(claim)) > requestOf(asked) && capacityOf(claim) > requestOf(asked);
}

function destinationFor(volumes: Pick<Volumes, "asked" | "shrinks">, claim: Claim): ClaimSpec | undefined {
  const { asked } = volumes;
  if (!hasOtherClass(claim, asked) && !isTooLarge(volumes, claim)) return undefined;
  const own = provisionedSpec(claim);
  const isResized = isTooLarge(volumes, claim) || requestOf(asked) > requestOf(own);
  const classes = {
    storageClassName: asked.storageClassName ?? classNameOf(claim) ?? "",
    [ATTRIBUTES_CLASS]: asked[ATTRIBUTES_CLASS] ?? claim.spec[ATTRIBUTES_CLASS],
  };
  return withSize(classes, sizeOf(isResized ? asked : own));
}

/** Only then are the pods and their budgets read, which a role for growing volumes need not allow. */
export function isMoveDue(goal: Goal, volumes: readonly Volumes[]): boolean {
  return allowsMoves(goal) && goal.intent !== "refresh" && volumes.some(({ moving }) => moving.length > 0);
}

export function moveOrderOf(
  volumes: readonly Volumes[],
  workload?: Pick<MoveOrder, "template" | "replicas">,
): MoveOrder {
  return {
    replicas: [],
    ...workload,
    due: volumes.flatMap(({ moving }) => moving),
    destinationOf(claim) {
      const own = volumes.find(({ includes }) => includes(claim));
      return own && destinationFor(own, claim);
    },
  };
}

/** The object's labels and annotations, with those that are declared. */
export function metadataFor(
  { metadata: declared }: Volumes,
  { metadata }: KubeObject,
): Record<keyof Volumes["metadata"], StringMap> {
  const merged = (part: keyof typeof declared): StringMap =>
    applyMergePatch(metadata[part] ?? {}, declared[part]) as StringMap;
  return { labels: merged("labels"), annotations: merged("annotations") };
}

/** The claim template as it should be. It is the same object if nothing has to change. */
export function templateFor(volumes: Volumes, template: Claim): Claim {
  const { asked, shrinks } = volumes;
  const { labels, annotations } = metadataFor(volumes, template);
  const [size, own] = [requestOf(asked), requestOf(template.spec)];
  const spec = withSize(template.spec, size > own || (shrinks && size < own) ? sizeOf(asked) : undefined);
  const unlessEmpty = (map: StringMap): StringMap | undefined => (equal(map, {}) ? undefined : map);
  const metadata = { ...template.metadata, labels: unlessEmpty(labels), annotations: unlessEmpty(annotations) };
  const attributes = asked[ATTRIBUTES_CLASS] ?? spec[ATTRIBUTES_CLASS];
  const wanted = withClass(
    { ...template, metadata, spec: { ...spec, [ATTRIBUTES_CLASS]: attributes } },
    asked.storageClassName,
  );
  return equal(wanted, template) ? template : wanted;
}

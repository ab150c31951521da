// The observed state of a StatefulSet that another tool owns, and how it compares with the requested values.

import type { Goal } from "../../core/goal";
import { controllerOf, type KubeObject } from "../../core/objects";
import type { Claim, StatefulSet } from "../../kube/objects";
import { keysOf } from "../../util/json";
import { requestOf } from "../claims";
import { type ClaimsLive, moveOrderOf, templateFor, type Volumes, volumesIn } from "../foreign/declared";
import { SETTINGS } from "../foreign/fields";
import type { MoveOrder } from "../move/live";
import type { Copied } from "../recreate";

/** `claims` holds those of all templates and all ordinals, whether or not a pod uses them. */
export interface Live extends Copied, ClaimsLive {
  statefulSet?: StatefulSet;
  /** It is missing because we deleted it without its pods, and not because its owner has removed it. */
  wasOrphaned?: boolean;
}

export function isClaimOf(set: string, template: string, { metadata: { name } }: KubeObject): boolean {
  const stem = `${template}-${set}-`;
  return name.startsWith(stem) && /^\d+$/.test(name.slice(stem.length));
}

/**
 * One for each claim template that the program names. A delete asks for nothing. An operator would make the
 * StatefulSet anew from its own settings, so under one only the claims change.
 */
export function volumesOf(goal: Goal, { claims, statefulSet: set }: Pick<Live, "claims" | "statefulSet">): Volumes[] {
  const keys = goal.intent === "delete" ? [] : keysOf(...SETTINGS.map((setting) => goal.values[setting]));
  return keys.map((key) => {
    const template = templateIn(set, key);
    return volumesIn(goal, claims, {
      key,
      template: set && !controllerOf(set) ? template : undefined,
      templateSize: template && requestOf(template.spec),
      includes: (claim) => isClaimOf(goal.target.name, key, claim),
    });
  });
}

export function templateIn(set: StatefulSet | undefined, name: string | undefined): Claim | undefined {
  return set?.spec.volumeClaimTemplates?.find(({ metadata }) => metadata.name === name);
}

export function needsNewTemplates(volumes: readonly Volumes[]): boolean {
  return volumes.some((one) => one.template && templateFor(one, one.template) !== one.template);
}

export function orderFor(volumes: readonly Volumes[], set: StatefulSet | undefined): MoveOrder {
  const { replicas = 0, ordinals, template } = set?.spec ?? {};
  const names = Array.from({ length: replicas }, (_, i) => `${set?.metadata.name}-${(ordinals?.start ?? 0) + i}`);
  return moveOrderOf(volumes, { template, replicas: names });
}

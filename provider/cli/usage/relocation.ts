// Which resources move a class's claims to another class, and what they cannot move.

import { idOf, labelOf } from "../../core/common-fields";
import { dnsLabel } from "../../core/names";
import { controllerOf, isStanding, type KubeObject } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { CLAIMS, type Claim, classNameOf, PODS, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { hasEnded } from "../../kube/pods";
import { quoted } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { whyUnstoppable } from "../../volumes/move/workload";
import { isOurStatefulSet } from "../doctor/workloads";
import type { Inventory, Template, UsedClaim } from "./inventory";

export interface SetMove {
  set: StatefulSet;
  templates: string[];
  /** The claims that get a new volume. */
  claims: Claim[];
}

export interface Relocation {
  sets: SetMove[];
  /** The other claims. Those that share a workload are together, so that its pods stop once. */
  groups: UsedClaim[][];
  warnings: string[];
}

const OWN_ETCD =
  "it belongs to an etcd of this package. Change the class in that resource. An EtcdLockserver has its own allowVolumeMigration.";

export function planRelocation({ claims, templates, moves }: Inventory, from: string, to: string): Relocation {
  const warnings: string[] = [];
  const isLeftOut = (what: string, why: string | undefined): boolean => {
    if (why) warnings.push(`${what} is left out: ${why}`);
    return why !== undefined;
  };
  const isOfClass = (claim: Claim): boolean => classNameOf(claim) === from;
  const concerned = templates.filter((one) => [one.template, ...one.claims].some(isOfClass));
  const sets = new Map<StatefulSet, SetMove>();
  for (const one of concerned) {
    const { set, template } = one;
    const what = `The template ${quoted(template.metadata.name)} of ${labelOf(STATEFUL_SETS, set.metadata)}`;
    if (isLeftOut(what, whyTemplateStays(one))) continue;
    const move = sets.get(set) ?? { set, templates: [], claims: [] };
    sets.set(set, move);
    move.templates.push(template.metadata.name);
    move.claims.push(...one.claims.filter((claim) => isBound(claim) && classNameOf(claim) !== to));
  }

  const ofTemplates = new Set(concerned.flatMap((one) => one.claims));
  const others = [...claims.values()]
    .filter(({ claim }) => isOfClass(claim) && !ofTemplates.has(claim))
    .filter(({ claim }) => !isLeftOut(labelOf(CLAIMS, claim.metadata), whyStays(claim) ?? whyNothingMoves(claim)));
  const moving = [...[...sets.values()].flatMap((move) => move.claims), ...others.map(({ claim }) => claim)];
  for (const claim of moving) {
    const id = idOf(claim.metadata);
    const running = claims.get(id)?.pods.filter((pod) => !hasEnded(pod)) ?? [];
    const [unstoppable] = running.flatMap((pod) => whyUnstoppable(pod) ?? []);
    const remarks = [
      !isOfClass(claim) && `has the class ${quoted(classNameOf(claim) ?? "")}, and moves too, with its template.`,
      unstoppable && `cannot move yet: ${unstoppable}. Run the program once that pod is gone.`,
      moves.has(id) && 'has a move that has not ended. See "kube-storage doctor" first.',
    ];
    warnings.push(...remarks.filter(Boolean).map((remark) => `${labelOf(CLAIMS, claim.metadata)} ${remark}`));
  }
  return { sets: [...sets.values()], groups: byWorkload(others), warnings };
}

function isOfOwnEtcd(object: KubeObject): boolean {
  return tokenOn(object) !== undefined || isOurStatefulSet(object);
}

function whyStays(claim: Claim): string | undefined {
  if (isOfOwnEtcd(claim)) return OWN_ETCD;
  if (claim.spec.volumeMode === "Block") return "a block volume has no files to copy.";
  if (controllerOf(claim)?.kind === PODS.kind)
    return "it is ephemeral, and goes with its pod. Change the class in the pod's template.";
  return undefined;
}

function whyNothingMoves(claim: Claim): string | undefined {
  if (!isStanding(claim)) return 'it is being deleted or moved. See "kube-storage doctor".';
  return isBound(claim) ? undefined : "it is not bound, so it has no data. Create it again with the new class.";
}

/** A StatefulSetVolumes moves all claims of a template or none. */
function whyTemplateStays({ set, template, claims }: Template): string | undefined {
  if (isOfOwnEtcd(set)) return OWN_ETCD;
  const badName = dnsLabel(set.metadata.name);
  return (
    [template, ...claims].map(whyStays).find(Boolean) ?? (badName && `for a StatefulSetVolumes, the name ${badName}`)
  );
}

/** A claim that two workloads share joins their groups, because only one resource may move it. */
function byWorkload(claims: readonly UsedClaim[]): UsedClaim[][] {
  const keysOf = ({ claim, users }: UsedClaim): string[] =>
    users.map(({ kind, name }) => `${kind} ${idOf({ name, namespace: claim.metadata.namespace })}`);
  const claimsOf = new Map<string, UsedClaim[]>();
  for (const one of claims) for (const key of keysOf(one)) claimsOf.get(key)?.push(one) ?? claimsOf.set(key, [one]);
  const rest = new Set(claims);
  const groups: UsedClaim[][] = [];
  for (const first of rest) {
    const group = new Set([first]);
    for (const member of group) {
      rest.delete(member);
      for (const other of keysOf(member).flatMap((key) => claimsOf.get(key) ?? [])) group.add(other);
    }
    groups.push([...group]);
  }
  return groups;
}

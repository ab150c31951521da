// The observed state of a StatefulSet that another tool owns, and how it compares with the requested values.

import type { Goal } from "../../core/goal";
import { controllerOf, type KubeObject } from "../../core/objects";
import type { Claim, ClaimSpec, Pod, StatefulSet } from "../../kube/objects";
import { mounts } from "../../kube/pods";
import { hasUnknown, keysOf, member } from "../../util/json";
import { isBound, requestOf } from "../claims";
import { awaitsMountSince, type OpenChange, openChanges } from "../driver";
import { ATTRIBUTES_CLASS } from "../fields";
import type { Copied } from "../recreate";

/** A kubelet resizes a mounted file system within a minute or two. One that takes longer waits for a restart. */
const ONLINE_RESIZE_MS = 150_000;

export interface Live extends Copied {
  at: number;
  statefulSet?: StatefulSet;
  /** It is missing because we deleted it without its pods, and not because its owner has removed it. */
  wasOrphaned?: boolean;
  /** The claims of all templates and all ordinals, whether or not a pod uses them. */
  claims: Claim[];
  pods: Pod[];
}

/** One claim template that the program names. */
export interface Volumes {
  template: string;
  /** Without the values that a preview does not know yet. */
  asked: ClaimSpec;
  claims: Claim[];
  /** The bound claims, which are the only ones that Kubernetes lets change. */
  bound: Claim[];
  /** The bound claims that lack the asked attributes class. */
  switching: Claim[];
}

export function isClaimOf(set: string, template: string, { metadata: { name } }: KubeObject): boolean {
  const stem = `${template}-${set}-`;
  return name.startsWith(stem) && /^\d+$/.test(name.slice(stem.length));
}

export function volumesOf({ values, target }: Goal, live: Live): Volumes[] {
  return keysOf(values.storage, values[ATTRIBUTES_CLASS]).map((template) => {
    const [storage, attributes] = [values.storage, values[ATTRIBUTES_CLASS]]
      .map((byTemplate) => member(byTemplate, template))
      .map((value) => (hasUnknown(value) ? undefined : (value as string | undefined)));
    const asked = { resources: storage ? { requests: { storage } } : undefined, [ATTRIBUTES_CLASS]: attributes };
    const claims = live.claims.filter(
      (claim) => isClaimOf(target.name, template, claim) && !claim.metadata.deletionTimestamp,
    );
    const bound = claims.filter(isBound);
    return { template, asked, claims, bound, switching: bound.filter(({ spec }) => lacksAttributes(spec, asked)) };
  });
}

export function templateIn(set: StatefulSet | undefined, name: string): Claim | undefined {
  return set?.spec.volumeClaimTemplates?.find(({ metadata }) => metadata.name === name);
}

export function lacksAttributes(spec: ClaimSpec, asked: ClaimSpec): boolean {
  return asked[ATTRIBUTES_CLASS] !== undefined && spec[ATTRIBUTES_CLASS] !== asked[ATTRIBUTES_CLASS];
}

/** An operator would make the StatefulSet anew from its own settings, so under one only the claims change. */
export function needsNewTemplates(goal: Goal, live: Live, set: StatefulSet): boolean {
  const differs = ({ template, asked }: Volumes): boolean => {
    const spec = templateIn(set, template)?.spec;
    return spec !== undefined && (requestOf(spec) < requestOf(asked) || lacksAttributes(spec, asked));
  };
  return goal.intent !== "delete" && !controllerOf(set) && volumesOf(goal, live).some(differs);
}

function usersOf({ pods }: Live, claim: Claim): Pod[] {
  return pods.filter((pod) => mounts(pod, claim));
}

function isMounted(live: Live, claim: Claim): boolean {
  return usersOf(live, claim).some(({ status }) => status?.phase === "Running");
}

/** What the driver has yet to do to the volumes, in the light of the pods that use them. */
export function openChangesOf(goal: Goal, live: Live): OpenChange[] {
  const stageOf = ({ claim, stage }: OpenChange): OpenChange["stage"] => {
    // The resizer's complaint stays until its next try.
    if (stage === "inUse" && usersOf(live, claim).length === 0) return "working";
    const isOverdue = isMounted(live, claim) && live.at - awaitsMountSince(claim) >= ONLINE_RESIZE_MS;
    return stage === "awaitsMount" && isOverdue ? "needsRemount" : stage;
  };
  return volumesOf(goal, live)
    .flatMap(({ asked, bound }) => openChanges(bound, asked))
    .map((change) => ({ ...change, stage: stageOf(change) }));
}

/** The driver has done its part, and the kubelet does the rest before a pod can use the volume. */
export function needsMount(live: Live, { claim, stage }: OpenChange): boolean {
  return stage === "awaitsMount" && !isMounted(live, claim);
}

export function awaitedChanges(goal: Goal, live: Live): OpenChange[] {
  return openChangesOf(goal, live).filter((change) => !needsMount(live, change));
}

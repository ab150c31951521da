// The observed state of a StatefulSet that another tool owns, and how it compares with the requested values.

import type { Goal } from "../../core/goal";
import type { Claim, ClaimSpec, Pod, Revision, StatefulSet } from "../../kube/objects";
import { hasUnknown, keysOf, member } from "../../util/json";
import { isBound, requestOf } from "../claims";
import { awaitsMountSince, type OpenChange, openChanges } from "../driver";
import { ATTRIBUTES_CLASS } from "../fields";

/** A kubelet resizes a mounted file system within a minute or two. One that takes longer waits for a restart. */
const ONLINE_RESIZE_MS = 150_000;

export interface Live {
  at: number;
  statefulSet?: StatefulSet;
  /** The copies that we have saved of it, the newest last. */
  copies: Revision[];
  /** The credentials may not list them. */
  areCopiesHidden?: boolean;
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
}

export function isClaimOf(set: string, template: string, { metadata: { name } }: Claim): boolean {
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
    return { template, asked, claims, bound: claims.filter(isBound) };
  });
}

export function templateIn(set: StatefulSet | undefined, name: string): Claim | undefined {
  return set?.spec.volumeClaimTemplates?.find(({ metadata }) => metadata.name === name);
}

/** An operator would make the StatefulSet anew from its own settings, so only the claims can be changed. */
export function controllerOf({ metadata }: StatefulSet): string | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return owner && `${owner.kind} ${owner.name}`;
}

export function lacksAttributes(spec: ClaimSpec, asked: ClaimSpec): boolean {
  return asked[ATTRIBUTES_CLASS] !== undefined && spec[ATTRIBUTES_CLASS] !== asked[ATTRIBUTES_CLASS];
}

export function needsNewTemplates(goal: Goal, live: Live, set: StatefulSet): boolean {
  const differs = ({ template, asked }: Volumes): boolean => {
    const spec = templateIn(set, template)?.spec;
    return spec !== undefined && (requestOf(spec) < requestOf(asked) || lacksAttributes(spec, asked));
  };
  return goal.intent !== "delete" && !controllerOf(set) && volumesOf(goal, live).some(differs);
}

/** What the driver has yet to do to the volumes. */
export function openChangesOf(goal: Goal, live: Live): OpenChange[] {
  return volumesOf(goal, live).flatMap(({ asked, bound }) => openChanges(bound, asked));
}

/** The driver has done its part, and the rest happens when a pod mounts the volume. This resource restarts no pod. */
export function needsMount({ pods, at }: Live, { claim, stage }: OpenChange): boolean {
  const isMounted = pods.some(
    ({ spec, status }) =>
      status?.phase === "Running" &&
      spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === claim.metadata.name),
  );
  return stage === "awaitsMount" && (!isMounted || at - awaitsMountSince(claim) >= ONLINE_RESIZE_MS);
}

export function awaitedChanges(goal: Goal, live: Live): OpenChange[] {
  return openChangesOf(goal, live).filter((change) => !needsMount(live, change));
}

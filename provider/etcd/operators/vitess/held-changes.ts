// The operator marks a pod that differs from the spec, and replaces it only once somebody releases it.

import { readJsonMark } from "../../../core/declaration";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import { annotating, type Hold, type Write } from "../../../core/step";
import { CLAIMS, PODS, type Pod, type SpecObject } from "../../../kube/objects";
import { digestOf } from "../../../util/digest";
import { covers, equal, type JsonObject, keysOf, member } from "../../../util/json";
import { etcdContainerOf } from "../../client/pod";
import type { Live, Member } from "../../shared/live";
import { versionOf } from "../../shared/versions";
import { specPatch } from "../custom-resource";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const RELEASED = "rollout.planetscale.com/released";
/** A pod annotation that is changed to make the operator schedule a restart. */
const RESTART_MARK = `${MARK_PREFIX}restart`;
/** On a pod, the digest of a held change that its restart did not clear. */
const FUTILE_MARK = `${MARK_PREFIX}futile-restart`;
/** On a member's claim, which outlives its pods: which of them was last released, for which spec and by which run. */
const RELEASE_MARK = `${MARK_PREFIX}released`;
/** The operator merges these into the live pod, so it does not notice when something is taken out of them. */
const MERGED = ["imagePullPolicy", "extraVolumes", "initContainers", "sidecarContainers"];
/** The operator marks a new pod as soon as it hears of it, and tries again after a conflict. */
const LATE_MARK_MS = 5000;

export function isReleased({ metadata }: Pod): boolean {
  return metadata.annotations?.[RELEASED] !== undefined;
}

export function hasHeldChange(pod: Pod): boolean {
  const { [SCHEDULED]: change, [FUTILE_MARK]: futile } = pod.metadata.annotations ?? {};
  return (change !== undefined && digestOf(change) !== futile) || isReleased(pod);
}

type Release = { run: string; generation?: number; pod?: string };

/** The UID of the member's pod that this operation has released for the present spec. */
function releasedPod({ run }: Goal, { primary }: Live, { claim }: Member): string | undefined {
  const release = readJsonMark(claim, RELEASE_MARK) as Release | undefined;
  return release?.run === run && release.generation === primary?.metadata.generation ? release.pod : undefined;
}

/**
 * Releases a member once for each spec. The operator takes what a webhook does to a pod, such as a mirror's image, for
 * a change to undo, so it marks the new pod again. That pod is noted as final until the held change is another one.
 */
export function clearingHold(goal: Goal, live: Live, pod: Pod): Write[] {
  const { uid, annotations } = pod.metadata;
  const member = live.members.find((one) => one.pod === pod);
  const released = member && releasedPod(goal, live, member);

  if (released && released !== uid)
    return annotating(PODS, pod, { [FUTILE_MARK]: digestOf(annotations?.[SCHEDULED] ?? "") });
  if (released || !member?.claim) return annotating(PODS, pod, { [RELEASED]: "true" });
  const release: Release = { run: goal.run, generation: live.primary?.metadata.generation, pod: uid };
  return annotating(CLAIMS, member.claim, { [RELEASE_MARK]: JSON.stringify(release) });
}

/** A mark that came after the update had ended would be drift, and the next update would restart that member again. */
export function awaitingLateMarks(goal: Goal, live: Live): Hold | undefined {
  const unmarked = live.members.filter(
    (member) => member.pod?.metadata.annotations?.[SCHEDULED] === undefined && releasedPod(goal, live, member),
  );
  const state = JSON.stringify(unmarked.map(({ name, pod }) => pod?.metadata.uid ?? name));
  return unmarked.length > 0 ? { milliseconds: LATE_MARK_MS, state } : undefined;
}

/** The etcd image in the pending diff, which is the only place where the operator's default can be read. */
export function heldImageOf({ metadata }: Pod): string | undefined {
  return /^\W*image: (\S*etcd:\S+)$/m.exec(metadata.annotations?.[SCHEDULED] ?? "")?.[1];
}

/** The spec to store, with a restart forced where the operator might see no reason for one. */
export function withRestartMark(goal: Goal, live: SpecObject, values: Values): Values {
  const edited = keysOf(specPatch(goal, live, values));
  if (!MERGED.some((key) => edited.includes(key) && live.spec?.[key] !== undefined)) return values;
  const mark = { [RESTART_MARK]: String(live.metadata.generation) };
  return { ...values, annotations: { ...(values.annotations as JsonObject | undefined), ...mark } };
}

/** The declared settings that a pod lacks, among those that an admission webhook is unlikely to rewrite. */
export function lackedBy(pod: Pod, values: Values): string[] {
  const etcd = etcdContainerOf(pod);
  const [wanted, running] = [values.image as string | undefined, etcd?.image].map(versionOf);
  const has = {
    // Only the version: the image may be redirected to a mirror.
    image: !wanted || !running || equal({ ...wanted }, { ...running }),
    extraFlags: keysOf(values.extraFlags).every((flag) =>
      etcd?.args?.includes(`--${flag}=${member(values.extraFlags, flag)}`),
    ),
    extraLabels: covers(pod.metadata.labels, values.extraLabels),
    annotations: covers(pod.metadata.annotations, values.annotations),
  };
  return Object.entries(has).flatMap(([path, isThere]) => (isThere ? [] : [path]));
}

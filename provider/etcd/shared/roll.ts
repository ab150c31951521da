// Rolling restarts: which member may stop without losing the quorum, and what is waited for meanwhile.

import type { Goal } from "../../core/goal";
import { type Next, type Write, wait } from "../../core/step";
import { PODS, type Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { failOnRefusal } from "../../volumes/driver";
import { isRunning } from "../client/pod";
import { handOver, isHealthy } from "./health";
import { knowsLinks, whyNeeded } from "./links";
import { type Live, type Member, podsOf, type Status } from "./live";
import { openVolumeChanges, outstanding } from "./progress";

/** What restarts a pod in place of its `deletion`. It has to keep that step's hold, which says when a stop is safe. */
export type Restart = (pod: Pod, deletion: Next) => Next | undefined;

export function roll(goal: Goal, live: Live, status: Status, restart?: Restart): Next | undefined {
  const work = outstanding(goal, live, status);
  if (work.length === 0) return undefined;
  const obstacle = whyNoRestart(rolloutMembers(live, status));
  return (
    (status.waitingFor ? undefined : restartNext(goal, live, status, restart)) ??
    failOnRefusal(goal, openVolumeChanges(goal, live, status)) ??
    wait(work.join(", ") + (obstacle ? `, but ${obstacle}` : ""), status.patienceMs)
  );
}

function restartNext(goal: Goal, live: Live, status: Status, restart?: Restart): Next | undefined {
  const chosen = nextRestart(rolloutMembers(live, status));
  const { pod, lostLabels } = live.members.find(({ name }) => name === chosen?.name) ?? {};
  if (!chosen || !pod) return undefined;
  const handing = handOver(goal, live, pod, status.outdated ?? []);
  if (handing && !chosen.onceSteady) return handing;
  // The wait for steady members starts over whenever any member restarts.
  const runs = podsOf(live).map(({ metadata, status }) => [
    metadata.uid,
    status?.containerStatuses?.map((one) => one.restartCount),
  ]);
  const isBlind = live.members.length > 2 && isReady(pod) && !knowsLinks(live.etcd);
  const milliseconds = isBlind ? UNASKED_MS : chosen.onceSteady ? STEADY_MS : undefined;
  const hold = milliseconds ? { milliseconds, state: JSON.stringify([chosen.name, runs]) } : undefined;
  const after = isBlind ? " once all members have been Ready for a minute, since etcd cannot be asked" : "";
  const write: Write = { verb: "delete", type: PODS, live: pod };
  const deletion: Next = { action: "write", write, status: `restarting ${chosen.name}${after}`, hold };
  // No controller looks after a pod that has lost its labels.
  return restart && !lostLabels ? restart(pod, deletion) : deletion;
}

/** A member that is not Ready is assumed to vote once it has run for this long. */
const STEADY_MS = 10_000;

/** Where etcd cannot be asked, this outlasts both a DNS cache and the time for which a dead node's pods stay Ready. */
const UNASKED_MS = 60_000;

export interface RolloutMember {
  name: string;
  /** It runs old settings. */
  outdated: boolean;
  /**
   * - `running`: etcd runs but is not Ready. It may well vote, as under an alarm or in an election.
   * - `down`: etcd does not run, so it does not vote.
   * - `moving`: its pod is missing or on its way out.
   */
  state: "ready" | "running" | "down" | "moving";
  /** Why the others cannot do without it just now, according to etcd. */
  needed?: string;
}

function rolloutMembers(live: Live, { outdated = [], leaving = [], isOrdered }: Status): RolloutMember[] {
  // A pod that lost its labels blocks an ordered StatefulSet from creating later pods, so it has to restart first.
  const released = live.members.find(({ lostLabels }) => lostLabels);
  const isBlocked = ({ pod, claim }: Member): boolean => Boolean(released && isOrdered) && !pod && !claim;
  const { etcd } = live;
  const members = live.members.filter((member) => !isBlocked(member));
  const neededBy = (name: string): string | undefined => {
    const others = members.flatMap((other) => (other.name === name ? [] : other.name));
    return etcd?.statuses.length ? whyNeeded(etcd, name, others) : undefined;
  };
  return members.map(({ name, pod, lostLabels = false }) => {
    if (!pod || pod.metadata.deletionTimestamp || leaving.includes(pod))
      return { name, outdated: false, state: "moving" };
    const runs = isRunning(pod);
    return {
      name,
      outdated: released && runs ? name === released.name : lostLabels || outdated.includes(pod),
      state: isReady(pod) ? "ready" : runs ? "running" : "down",
      needed: isReady(pod) || isHealthy(etcd, name) ? neededBy(name) : undefined,
    };
  });
}

/** The member to restart now. With `onceSteady`, that holds only after no member has changed for `STEADY_MS`. */
export function nextRestart(members: readonly RolloutMember[]): { name: string; onceSteady?: boolean } | undefined {
  const outdated = members.filter((member) => member.outdated && !member.needed);
  const othersAre = (member: RolloutMember, ...states: RolloutMember["state"][]): boolean =>
    members.every((other) => other === member || states.includes(other.state));
  // A member that is down restarts without waiting for the others, because they may need it in order to turn Ready.
  const safe =
    outdated.find(({ state }) => state === "down") ?? outdated.findLast((member) => othersAre(member, "ready"));
  if (safe) return { name: safe.name };

  const unready = outdated.findLast(({ state }) => state === "running");
  if (!unready) return undefined;
  const quorumIsLost = members.filter(({ state }) => state !== "down").length <= members.length / 2;
  if (quorumIsLost) return { name: unready.name };
  return othersAre(unready, "ready", "running") ? { name: unready.name, onceSteady: true } : undefined;
}

/** What holds a roll up although every member is Ready. */
function whyNoRestart(members: readonly RolloutMember[]): string | undefined {
  return members.every(({ state }) => state === "ready")
    ? members.findLast(({ outdated }) => outdated)?.needed
    : undefined;
}

// Waiting for the members, and restarting those that run old settings.

import { Refusal } from "../core/fault";
import type { KubeObject } from "../kube/objects";
import { waitUntil } from "../kube/wait";
import type { Operation } from "../operation";
import { count } from "../util/wording";
import { askedSpec, belowCapacity, tooSmall } from "../volumes/claims";
import { findCauses } from "./causes";
import type { Flavour, Live, Status } from "./flavour";
import { nextRestarts } from "./model/rollout";
import { isReady, podsOf, survey } from "./survey";
import { growClaims, markClaims } from "./tend-claims";

/** What is still to happen, as counters. Empty when the work is done. */
export function outstanding(
  flavour: Pick<Flavour, "claimPaths">,
  operation: Operation,
  live: Live,
  status: Status,
): string[] {
  const waits = operation.values.waitForReady !== false;
  // Without waiting, nothing that a controller has yet to create counts.
  if (
    !waits &&
    podsOf(live).length === 0 &&
    tooSmall(live.claims, askedSpec(flavour.claimPaths, operation.values)).length === 0
  ) {
    return [];
  }
  if (status.waitingFor) return [`waiting for ${status.waitingFor}`];
  const asked = askedSpec(flavour.claimPaths, operation.values);
  const total = live.members.length;
  const small = new Set([...tooSmall(live.claims, asked), ...(waits ? belowCapacity(live.claims, asked) : [])]).size;
  const outdated = status.outdated?.length ?? 0;
  return [
    ...(small > 0 ? [`${total - small} of ${total} volumes at ${asked.resources?.requests?.storage}`] : []),
    ...(outdated > 0 ? [`${count(outdated, "member")} to restart`] : []),
    ...(waits && !live.members.every(({ pod }) => isReady(pod)) ? [readiness(live)] : []),
  ];
}

function readiness({ members }: Live): string {
  return `${members.filter(({ pod }) => isReady(pod)).length} of ${members.length} members Ready`;
}

/** Fails with the causes unless `pending` comes back empty in time. */
export async function awaitCluster<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  pending: (live: Live<T>) => Promise<{ work: string[]; patienceMs?: number }>,
): Promise<Live<T>> {
  let last: { live: Live<T>; work: string; since: number } | undefined;
  await waitUntil(operation.deadline, async () => {
    const live = await survey(flavour, operation);
    const { work, patienceMs = Infinity } = await pending(live);
    const text = work.join(", ");
    last = { live, work: text, since: last?.work === text ? last.since : Date.now() };
    if (text) operation.log.progress(`${operation.label}: ${text}`);
    return text === "" || Date.now() - last.since > patienceMs;
  });
  const { live, work } = last as NonNullable<typeof last>;
  if (work === "") return live;
  const causes = await findCauses(operation, live, askedSpec(flavour.claimPaths, operation.values));
  throw new Refusal(
    [
      `${operation.label} was not ready in time: ${work}.`,
      ...causes.map((cause) => `  - ${cause}`),
      "It stays in the stack. Mend the cause or raise customTimeouts, and `pulumi up` goes on from here.",
    ].join("\n"),
  );
}

export async function settle<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Live<T>> {
  let broken: Set<string | undefined> | undefined;
  const settled = await awaitCluster(flavour, operation, async (live) => {
    // Controllers create claims as they go.
    await markClaims(operation, live.claims, flavour.records?.(operation, live, false));
    if (!flavour.growsOwnClaims)
      await growClaims(operation, live.claims, askedSpec(flavour.claimPaths, operation.values));
    const status = await flavour.status(operation, live);
    if (!status.waitingFor) {
      broken ??= new Set(podsOf(live).flatMap((pod) => (isReady(pod) ? [] : [pod.metadata.uid])));
      await restartNext(flavour, operation, live, status, broken);
    }
    return { work: outstanding(flavour, operation, live, status), patienceMs: status.patienceMs };
  });
  // The last status stays on the screen.
  operation.log.progress(`${operation.label}: ${readiness(settled)}`);
  return settled;
}

async function restartNext<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  live: Live<T>,
  { outdated = [], leaving = [] }: Status,
  broken: ReadonlySet<string | undefined>,
): Promise<void> {
  const names = nextRestarts(
    live.members.map(({ name, pod }) => {
      const stays = pod !== undefined && !pod.metadata.deletionTimestamp && !leaving.includes(pod);
      return {
        name,
        ready: stays && isReady(pod),
        outdated: stays && outdated.includes(pod),
        broken: broken.has(pod?.metadata.uid),
      };
    }),
  );
  for (const pod of podsOf(live).filter(({ metadata }) => names.includes(metadata.name))) {
    operation.log.progress(`${operation.label}: restarting ${pod.metadata.name}`);
    await flavour.restart?.(operation, pod);
  }
}

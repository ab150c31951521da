// Tells the present data from earlier data and from another cluster's, so that pruning touches only its own snapshots.
// A move makes new claims for the same data, so the CronJob's own record holds for as long as there is data.

import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import { isBootstrapped } from "../../shared/claim-state";
import type { Lockserver } from "../model/live";
import type { Order } from "./store";

export const SINCE_MARK = `${MARK_PREFIX}data-since`;
/** Only a CronJob that saves to a bucket has it. */
export const SERIES_MARK = `${MARK_PREFIX}series`;

export function presentData({ intent }: Goal, live: Lockserver): Pick<Order, "since" | "series"> {
  const { cronJob, claims, at } = live;
  const [oldest] = claims
    .map(({ metadata }) => ({ madeAt: Date.parse(metadata.creationTimestamp ?? "") || at, uid: metadata.uid }))
    .sort((a, b) => a.madeAt - b.madeAt);
  const { madeAt = at, uid = "0" } = oldest ?? {};
  // Two clusters may run the same program in the same second, but they never give a claim the same UID.
  const series = `${new Date(madeAt).toISOString().replace(/[-:]|\.\d+/g, "")}-${uid.replaceAll("-", "").slice(0, 8)}`;
  // Even a new claim for snapshots may be bound to a disk with those of earlier data.
  if (!cronJob || !(isBootstrapped(live) || intent === "refresh")) return { since: Math.floor(madeAt / 1000), series };
  const marks = cronJob.metadata.annotations ?? {};
  return { since: Number(marks[SINCE_MARK] ?? 0), series: marks[SERIES_MARK] ?? series };
}

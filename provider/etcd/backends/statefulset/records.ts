// Defaults are fixed when a lockserver is created and kept on its claims, beside the data that they apply to.
// So neither a new release of this package nor a larger volume restarts a member.

import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import type { StringMap } from "../../../util/json";
import { askedSpec, requestOf } from "../../../volumes/claims";
import { TEMPLATE_PATHS } from "../../fields";
import type { Live } from "../../model/live";
import { quotaFor, runningImages } from "../../model/settings";

const DEFAULT_IMAGE = "gcr.io/etcd-development/etcd:v3.6.14";

const IMAGE_RECORD = `${MARK_PREFIX}image`;
const QUOTA_RECORD = `${MARK_PREFIX}quota-backend-bytes`;
const MEMBERS_RECORD = `${MARK_PREFIX}members`;

export interface Defaults {
  image: string;
  quota: string;
}

function recorded(live: Live, key: string): string | undefined {
  return live.claims.map(({ metadata }) => metadata.annotations?.[key]).find(Boolean);
}

export function recordedImage(live: Live): string | undefined {
  return recorded(live, IMAGE_RECORD);
}

export function recordedMembers(live: Live): number | undefined {
  return Number(recorded(live, MEMBERS_RECORD)) || undefined;
}

export function defaultsOf({ values }: Goal, live: Live): Defaults {
  return {
    image: recordedImage(live) ?? runningImages(live)[0] ?? DEFAULT_IMAGE,
    quota: recorded(live, QUOTA_RECORD) ?? String(quotaFor(requestOf(askedSpec(TEMPLATE_PATHS, values)))),
  };
}

/** A declared image is recorded only once it has run, so that removing a bad one goes back to the last good one. */
export function recordsOf(goal: Goal, live: Live, hasRolled: boolean): StringMap {
  const defaults = defaultsOf(goal, live);
  const declared = goal.values.image as string | undefined;
  const hasRun = hasRolled && (runningImages(live).includes(declared ?? "") || !recordedImage(live));
  const image = declared === undefined ? defaults.image : hasRun ? declared : recordedImage(live);
  return {
    [MEMBERS_RECORD]: String(goal.values.replicas),
    [QUOTA_RECORD]: defaults.quota,
    ...(image && { [IMAGE_RECORD]: image }),
  };
}

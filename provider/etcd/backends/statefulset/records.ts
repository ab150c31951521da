// Defaults are fixed when a lockserver is created and kept on its claims, beside the data that they apply to.
// So neither a new release of this package nor a larger volume restarts a member.

import { MARK_PREFIX } from "../../../core/ownership";
import type { Operation } from "../../../operation";
import type { StringMap } from "../../../util/json";
import { askedSpec, requestOf } from "../../../volumes/claims";
import { TEMPLATE_PATHS } from "../../fields";
import type { Live } from "../../flavour";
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

export function defaultsOf({ values }: Operation, live: Live): Defaults {
  return {
    image: recordedImage(live) ?? runningImages(live)[0] ?? DEFAULT_IMAGE,
    quota: recorded(live, QUOTA_RECORD) ?? String(quotaFor(requestOf(askedSpec(TEMPLATE_PATHS, values)))),
  };
}

/** A declared image is recorded only once it has run, so that removing a bad one goes back to the last good one. */
export function recordsOf(operation: Operation, live: Live, settled: boolean): StringMap {
  const defaults = defaultsOf(operation, live);
  const declared = operation.values.image as string | undefined;
  const hasRun = settled && (runningImages(live).includes(declared ?? "") || !recordedImage(live));
  const image = declared === undefined ? defaults.image : hasRun ? declared : recordedImage(live);
  return {
    [MEMBERS_RECORD]: String(operation.values.replicas),
    [QUOTA_RECORD]: defaults.quota,
    ...(image && { [IMAGE_RECORD]: image }),
  };
}

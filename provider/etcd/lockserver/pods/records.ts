// Defaults are fixed when a lockserver is created and kept on its claims, beside the data that they apply to.
// So neither a new release of this package nor a larger volume restarts a member.

import type { Goal } from "../../../core/goal";
import { annotationOn } from "../../../core/objects";
import { MARK_PREFIX, withMarks } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { CLAIMS, type Claim, type StatefulSet } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { bytesOf } from "../../../util/quantity";
import { LOGIN_RECORD } from "../../client/login";
import { TLS_RECORD, type TlsSettings } from "../../client/mounted-tls";
import { etcdContainerOf, lacksImage } from "../../client/pod";
import { HOLDS_DATA_MARK, RESTORED_MARK, SAVED_MARK } from "../../shared/claim-state";
import { askedSize } from "../../shared/fields";
import { MODERN_LOG_RECORD } from "../../shared/image-upgrade";
import { askedClaim, podsOf } from "../../shared/live";
import { retentionMarks } from "../../shared/marks";
import { QUOTA_RECORD, quotaFor, runningImages } from "../../shared/settings";
import { versionOf } from "../../shared/versions";
import { hasProvedItsData } from "../members/broken";
import type { Lockserver } from "../model/live";
import { ordinalOf, selectorOf } from "../model/names";
import { loginOf } from "../model/users";
import { ownSecrets } from "../tls/issuing";
import { wantedTls } from "../tls/stages";

const DEFAULT_IMAGE = "gcr.io/etcd-development/etcd:v3.6.14";

const IMAGE_RECORD = `${MARK_PREFIX}image`;
const MEMBERS_RECORD = `${MARK_PREFIX}members`;
/** A growth that version 2.1.0 or earlier left unfinished has saved others' labels and annotations here. */
export const CARRIED_RECORD = `${MARK_PREFIX}carried`;

/** What a pod template depends on, beside the arguments. */
export interface Defaults {
  image: string;
  quota: string;
  tls?: TlsSettings;
  sleepsBeforeStop?: boolean;
}

export function recordedImage(live: Lockserver): string | undefined {
  return annotationOn(live.claims, IMAGE_RECORD);
}

/**
 * The member count that the claims record, ignoring those of removed members. If no claim has one, it comes from the
 * arguments of a pod template of format 1.
 */
export function recordedSize(primary: StatefulSet | undefined, claims: readonly Claim[]): number | undefined {
  const sizes = claims.map(
    ({ metadata }) => [ordinalOf(metadata.name), Number(metadata.annotations?.[MEMBERS_RECORD])] as const,
  );
  const [first] = sizes.filter(([ordinal, size]) => ordinal < size).sort(([a], [b]) => a - b);
  const list =
    primary && etcdContainerOf(primary.spec.template)?.args?.find((flag) => /^--initial-cluster=[^$]/.test(flag));
  return first?.[1] ?? list?.split(",").length;
}

export function defaultsOf(goal: Goal, live: Lockserver): Defaults {
  const { values } = goal;
  const fits = quotaFor(askedSize(values));
  const quota = annotationOn(live.claims, QUOTA_RECORD);
  // Only a move can make the volumes smaller than the quota was chosen for.
  const isTooLarge = live.roster?.moving && bytesOf(quota) > fits;
  return {
    image: recordedImage(live) ?? runningImages(live)[0] ?? DEFAULT_IMAGE,
    quota: quota === undefined || isTooLarge ? String(fits) : quota,
    tls: wantedTls(goal, live),
  };
}

/**
 * A restore keeps the image that the lockserver had, though the claims that recorded it may be gone. One that cannot be
 * pulled was never recorded, so removing it from the program mends the restore.
 */
export function imageToRestoreWith({ values }: Goal, live: Lockserver): string {
  const template = live.primary && etcdContainerOf(live.primary.spec.template)?.image;
  const isBad = podsOf(live).some((pod) => etcdContainerOf(pod)?.image === template && lacksImage(pod));
  return String(values.image ?? recordedImage(live) ?? (isBad ? undefined : template) ?? DEFAULT_IMAGE);
}

export function firstMemberRecords(image: string): StringMap {
  return { [MEMBERS_RECORD]: "1", [IMAGE_RECORD]: image };
}

/** Claims are made here and not by the StatefulSet's controller, so that they carry their marks from the start. */
export function creatingClaim(goal: Goal, live: Lockserver, name: string, records: StringMap = {}): Write {
  const { target, values, owner } = goal;
  const annotations = withMarks({ ...commonRecords(goal, live, false), ...retentionMarks(values), ...records }, owner);
  const object: Claim = {
    metadata: { ...target, name, labels: selectorOf(target.name), annotations },
    spec: askedClaim(goal, live),
  };
  return { verb: "create", type: CLAIMS, object };
}

/**
 * The annotations for every member's claim. A declared image is recorded only once it has run, so that removing a bad
 * `image` goes back to the last good one.
 */
function commonRecords(goal: Goal, live: Lockserver, hasRolled: boolean): StringMap {
  const defaults = defaultsOf(goal, live);
  const declared = goal.values.image as string | undefined;
  const hasRun = hasRolled && (runningImages(live).includes(declared ?? "") || !recordedImage(live));
  const image = declared === undefined ? defaults.image : hasRun ? declared : recordedImage(live);
  // The TLS record stays as long as issued Secrets exist, so that a run after a kill still looks for them.
  const tls = defaults.tls ?? (ownSecrets(goal, live).length > 0 ? "off" : undefined);
  const isModern =
    (live.claims.length === 0 || annotationOn(live.claims, MODERN_LOG_RECORD)) &&
    (versionOf(declared ?? image)?.minor ?? 0) >= 6;
  const restored = goal.values.restoreFrom !== undefined && annotationOn(live.claims, RESTORED_MARK);
  const login = JSON.stringify(loginOf(goal.values, live));
  return {
    ...(goal.values.claimAnnotations as StringMap | undefined),
    [MEMBERS_RECORD]: String(live.members.length),
    [QUOTA_RECORD]: defaults.quota,
    ...(image && { [IMAGE_RECORD]: image }),
    ...(isModern && { [MODERN_LOG_RECORD]: "true" }),
    ...(tls && { [TLS_RECORD]: JSON.stringify(tls) }),
    ...(login !== "{}" && { [LOGIN_RECORD]: login }),
    ...(restored && { [RESTORED_MARK]: restored }),
  };
}

export function recordsOf(
  goal: Goal,
  live: Lockserver,
  claim: Claim,
  hasRolled: boolean,
): Record<string, string | null> {
  if (!live.claims.includes(claim)) return { [MEMBERS_RECORD]: String(live.members.length) };
  const outdated = [
    ...(goal.keys.claimAnnotations ?? []),
    TLS_RECORD,
    LOGIN_RECORD,
    MODERN_LOG_RECORD,
    RESTORED_MARK,
    SAVED_MARK,
    ...(hasRolled ? [CARRIED_RECORD] : []),
  ];
  return {
    ...Object.fromEntries(outdated.map((key) => [key, null])),
    ...commonRecords(goal, live, hasRolled),
    ...(hasProvedItsData(goal, live, claim) && { [HOLDS_DATA_MARK]: "true" }),
  };
}

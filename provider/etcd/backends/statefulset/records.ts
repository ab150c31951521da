// Defaults are fixed when a lockserver is created and kept on its claims, beside the data that they apply to.
// So neither a new release of this package nor a larger volume restarts a member.

import type { Goal } from "../../../core/goal";
import { MARK_PREFIX, withMarks } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { CLAIMS, type Claim, type StatefulSet } from "../../../kube/objects";
import { keysOf, member, type StringMap } from "../../../util/json";
import { bytesOf } from "../../../util/quantity";
import { askedSpec, requestOf } from "../../../volumes/claims";
import { TEMPLATE_PATHS } from "../../fields";
import type { Live } from "../../model/live";
import { HOLDS_DATA_MARK } from "../../model/loss";
import { retentionMarks } from "../../model/marks";
import { hasProvedItsData, ordinalOf } from "../../model/roster";
import { etcdContainerOf, QUOTA_RECORD, quotaFor, runningImages } from "../../model/settings";
import { hasModernLog, MODERN_LOG_RECORD } from "../../model/upgrade";
import { versionOf } from "../../model/versions";
import { RESTORED_MARK, SAVED_MARK } from "../../snapshots/restore-marks";
import { ownSecrets } from "../../tls/issuing";
import type { TlsSettings } from "../../tls/mounted";
import { TLS_RECORD } from "../../tls/mounted";
import { wantedTls } from "../../tls/stages";
import { selectorOf } from "./fields";

const DEFAULT_IMAGE = "gcr.io/etcd-development/etcd:v3.6.14";

const IMAGE_RECORD = `${MARK_PREFIX}image`;
const MEMBERS_RECORD = `${MARK_PREFIX}members`;

/** What a pod template depends on, beside the arguments. */
export interface Defaults {
  image: string;
  quota: string;
  members: number;
  tls?: TlsSettings;
}

function recorded(live: Live, key: string): string | undefined {
  return live.claims.map(({ metadata }) => metadata.annotations?.[key]).find(Boolean);
}

export function recordedImage(live: Live): string | undefined {
  return recorded(live, IMAGE_RECORD);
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

export function defaultsOf(goal: Goal, live: Live<StatefulSet>): Defaults {
  const { values } = goal;
  const fits = quotaFor(requestOf(askedSpec(TEMPLATE_PATHS, values)));
  const quota = recorded(live, QUOTA_RECORD);
  // Only a move can make the volumes smaller than the quota was chosen for.
  const isTooLarge = live.roster?.moving && bytesOf(quota) > fits;
  return {
    image: recordedImage(live) ?? runningImages(live)[0] ?? DEFAULT_IMAGE,
    quota: quota === undefined || isTooLarge ? String(fits) : quota,
    members: live.members.length,
    tls: wantedTls(goal, live),
  };
}

/** A restore keeps the image that the lockserver had, though the claims that recorded it may be gone. */
export function imageToRestoreWith({ values }: Goal, live: Live<StatefulSet>): string {
  const template = live.primary && etcdContainerOf(live.primary.spec.template)?.image;
  return String(values.image ?? recordedImage(live) ?? template ?? DEFAULT_IMAGE);
}

export function firstMemberRecords(image: string): StringMap {
  return { [MEMBERS_RECORD]: "1", [IMAGE_RECORD]: image };
}

/** Claims are made here and not by the StatefulSet's controller, so that they carry their marks from the start. */
export function creatingClaim(goal: Goal, live: Live<StatefulSet>, name: string, records: StringMap = {}): Write {
  const { target, values, owner } = goal;
  const annotations = withMarks({ ...commonRecords(goal, live, false), ...retentionMarks(values), ...records }, owner);
  const object: Claim = {
    metadata: { ...target, name, labels: selectorOf(target.name), annotations },
    spec: askedSpec(TEMPLATE_PATHS, values),
  };
  return { verb: "create", type: CLAIMS, object };
}

/**
 * The annotations for every member's claim. A declared image is recorded only once it has run, so that removing a bad
 * `image` goes back to the last good one.
 */
function commonRecords(goal: Goal, live: Live<StatefulSet>, hasRolled: boolean): StringMap {
  const defaults = defaultsOf(goal, live);
  const declared = goal.values.image as string | undefined;
  const hasRun = hasRolled && (runningImages(live).includes(declared ?? "") || !recordedImage(live));
  const image = declared === undefined ? defaults.image : hasRun ? declared : recordedImage(live);
  // The TLS record stays as long as issued Secrets exist, so that a run after a kill still looks for them.
  const tls = defaults.tls ?? (ownSecrets(goal, live).length > 0 ? "off" : undefined);
  const isModern = (live.claims.length === 0 || hasModernLog(live)) && (versionOf(declared ?? image)?.minor ?? 0) >= 6;
  const restored = goal.values.restoreFrom !== undefined && recorded(live, RESTORED_MARK);
  return {
    ...(goal.values.claimAnnotations as StringMap | undefined),
    [MEMBERS_RECORD]: String(defaults.members),
    [QUOTA_RECORD]: defaults.quota,
    ...(image && { [IMAGE_RECORD]: image }),
    ...(isModern && { [MODERN_LOG_RECORD]: "true" }),
    ...(tls && { [TLS_RECORD]: JSON.stringify(tls) }),
    ...(restored && { [RESTORED_MARK]: restored }),
  };
}

export function recordsOf(
  goal: Goal,
  live: Live<StatefulSet>,
  claim: Claim,
  hasRolled: boolean,
): Record<string, string | null> {
  if (!live.claims.includes(claim)) return { [MEMBERS_RECORD]: String(live.members.length) };
  const outdated = [...(goal.keys.claimAnnotations ?? []), TLS_RECORD, MODERN_LOG_RECORD, RESTORED_MARK, SAVED_MARK];
  return {
    ...Object.fromEntries(outdated.map((key) => [key, null])),
    ...commonRecords(goal, live, hasRolled),
    ...(hasProvedItsData(goal, live, claim) && { [HOLDS_DATA_MARK]: "true" }),
  };
}

/** Returns the annotations of a claim that differs from the program, or of the first claim if none does. */
export function readClaimAnnotations({ values, keys }: Goal, { claims }: Live): StringMap | undefined {
  const asked = values.claimAnnotations;
  const differs = ({ metadata }: Claim): boolean =>
    [...keysOf(asked), ...(keys.claimAnnotations ?? [])].some(
      (key) => member(metadata.annotations, key) !== member(asked, key),
    );
  return (claims.find(differs) ?? claims[0])?.metadata.annotations;
}

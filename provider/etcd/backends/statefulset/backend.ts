import { announcing } from "../../../core/declaration";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { EARLIER_PODS } from "../../../core/impact";
import { tokenOn, withMarks } from "../../../core/ownership";
import { deleting, fail, firstOf, metadataPatch, type Next, patching, type Write } from "../../../core/step";
import { CLAIMS, CONFIG_MAPS, namesOf, STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import { equal } from "../../../util/json";
import { askedSpec } from "../../../volumes/claims";
import { awaitDriver, openChanges } from "../../../volumes/driver";
import { explainFinalizers } from "../../../volumes/statefulset/recreate";
import { TEMPLATE_PATHS } from "../../fields";
import { admittedDigest } from "../../model/admission";
import type { Backend, Decisions, Status } from "../../model/backend";
import { isReady, type Live, podsOf } from "../../model/live";
import { awaited } from "../../model/progress";
import { currentRoster, isBootstrapped } from "../../model/roster";
import { podsToServe, serving, servingLabelOf } from "../../model/serving";
import { backupDrift, readBackup, writingBackupClaim, writingCronJob } from "../../snapshots/backup";
import { bindBackupClaim } from "../../snapshots/binding";
import { SNAPSHOT_HOOKS } from "../../snapshots/hooks";
import { creatingJob, ownJobs, removingJobs } from "../../snapshots/jobs";
import { tryingPod } from "../../snapshots/restore";
import { restoreJobName, savedFileOf } from "../../snapshots/restore-marks";
import { removingSecrets, unusedSecrets, writingSecrets } from "../../tls/issuing";
import { tlsOf } from "../../tls/mounted";
import { awaitPeers, peersWithOtherScheme, podsOnOtherScheme, switchPeer } from "../../tls/peers";
import { advertisesTls } from "../../tls/pod";
import { areSecretsHidden, readTls, tlsDrift } from "../../tls/review";
import { currentTls, wantedTls } from "../../tls/stages";
import { carriedTags, noting } from "./carried";
import { disarmingClaimPolicy } from "./claim-policy";
import { companionDrift, ifOwn, readCompanions, removingCompanions, writingCompanions } from "./companions";
import { ETCD_LOCKSERVER, layoutOf, memberAt, peerUrlOf, rosterName } from "./fields";
import {
  freshPodTemplate,
  hasClaimTemplate,
  hasEarlierPods,
  hasWantedPods,
  keepsSkeleton,
  patchBetween,
  readStatefulSet,
  renderStatefulSet,
} from "./manifest";
import { readsRoster, sleepsBeforeStop } from "./pod-template";
import { creatingClaim, defaultsOf, readClaimAnnotations, recordedSize, recordsOf } from "./records";
import { relatedNames, remarksOn, removingRelated } from "./related";
import { review } from "./review";
import { isRosterIntact, readRoster, writingRoster } from "./roster";

type Decided = Decisions<StatefulSet>;

export const statefulSetBackend: Backend<StatefulSet> = {
  table: ETCD_LOCKSERVER,
  primaryType: STATEFUL_SETS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: false,
  runbook: "`pulumi up --refresh` repairs it.",
  layout: layoutOf,
  memberManager: {
    wantedSize: (values) => Number(values.replicas),
    memberAt,
    peerUrl: (goal, live: Live<StatefulSet>, pod) => peerUrlOf(goal.values, pod, advertisesTls(currentTls(live))),
    podsOnOtherScheme,
    peersWithOtherScheme,
    writing: writingRoster,
    read: readRoster,
    recordedSize,
  },
  read,
  drift,
  podSettings: ({ spec: { template } }) => ({
    ...template.metadata,
    creationTimestamp: undefined,
    spec: template.spec,
  }),
  review,
  dryRuns,
  records: recordsOf,
  announce,
  prepare,
  writePrimary,
  status,
  hasNextStage: (goal, live, sent) => !hasWantedTls(goal, live, sent),
  advance: (goal, live, hasRolled) =>
    hasRolled ? (awaitPeers(goal, live) ?? bindBackupClaim(goal, live)) : switchPeer(goal, live),
  related: relatedNames,
  snapshots: SNAPSHOT_HOOKS,
  remarks: remarksOn,
  tidy: (goal, live) => [
    ...noting(goal, live),
    ...removingSecrets(unusedSecrets(goal, live)),
    ...removingJobs(ownJobs(goal, live)),
  ],
  removeRest(goal, live) {
    const roster = ifOwn(goal, live.configMap);
    return firstOf([
      ...removingRelated(goal, live),
      ...removingCompanions(goal, live),
      ...(roster ? deleting(CONFIG_MAPS, roster) : []),
    ]);
  },
};

function hasWantedTls(goal: Goal, live: Live<StatefulSet>, { spec }: StatefulSet): boolean {
  return equal({ ...tlsOf(spec.template) }, { ...wantedTls(goal, live) });
}

function read(goal: Goal, live: Live<StatefulSet>, primary: StatefulSet): Values {
  const size = live.members.length;
  // A temporary member count during scaling is not read back as `replicas`.
  const isPassing = size % 2 === 0 || live.roster?.joining !== undefined;
  const rest = {
    ...readCompanions(goal, live),
    replicas: isPassing ? goal.values.replicas : size,
    tls: readTls(goal, { ...live, primary }),
    backup: readBackup(goal, live),
    restoreFrom: goal.values.restoreFrom,
    claimAnnotations: readClaimAnnotations(goal, live),
  };
  return readStatefulSet(goal, defaultsOf(goal, live), primary, rest);
}

function isAdmitted(goal: Goal, live: Live<StatefulSet>, primary: StatefulSet): boolean {
  return admittedDigest(statefulSetBackend, goal, live, primary) !== undefined;
}

function drift(goal: Goal, live: Live<StatefulSet>, primary: StatefulSet): string[] {
  const { replicas, updateStrategy, template } = primary.spec;
  const size = live.members.length;
  const hasSkeleton = keepsSkeleton(goal, defaultsOf(goal, live), primary) || isAdmitted(goal, live, primary);
  const hasRoster = !readsRoster(template) || live.isRosterHidden || isRosterIntact(goal, live);
  return [
    ...(size % 2 === 0 ? [`it has ${size} members`] : []),
    ...(replicas === size ? [] : [`its StatefulSet is scaled to ${replicas}`]),
    ...(hasEarlierPods(primary) ? [EARLIER_PODS] : []),
    ...(updateStrategy?.type === "OnDelete" && (hasSkeleton || hasEarlierPods(primary))
      ? []
      : ["its StatefulSet was edited"]),
    ...podsToServe(live)
      .filter((pod) => !hasEarlierPods(primary) && serving(pod, true).length > 0)
      .map(({ metadata }) => `${metadata.name} is out of the client Service`),
    ...(hasClaimTemplate(primary, askedSpec(TEMPLATE_PATHS, goal.values))
      ? []
      : ["its StatefulSet has another claim template"]),
    ...(disarmingClaimPolicy(live).length > 0 ? ["its StatefulSet is set to delete its claims"] : []),
    ...companionDrift(goal, live),
    ...tlsDrift(
      goal.intent === "refresh" ? { ...goal, values: { ...goal.values, tls: readTls(goal, live) } } : goal,
      live,
    ),
    ...backupDrift(goal, live),
    ...(savedFileOf(live.claims) ? ["a discard of its data was interrupted"] : []),
    ...(hasRoster
      ? []
      : [`the ConfigMap ${rosterName(goal.target.name)} ${live.configMap ? "was edited" : "is missing"}`]),
  ];
}

function creatingClaims(goal: Goal, live: Live<StatefulSet>): Write[] {
  const isDue = (name: string): boolean => !isBootstrapped(live) || name === live.roster?.joining?.name;
  return live.members.flatMap(({ name, claimName = "", claim }) =>
    !claim && isDue(name) ? creatingClaim(goal, live, claimName) : [],
  );
}

/**
 * Records on the StatefulSet which values are secret, before those values are written to the Services and the claims.
 */
function announce(goal: Goal, { primary }: Live<StatefulSet>): Write[] {
  const elsewhere = goal.secrets.filter((path) => /^(clientService|peerService|claimAnnotations)\b/.test(path));
  const annotations = primary && !goal.written && announcing(primary, goal, elsewhere);
  return annotations ? patching(STATEFUL_SETS, primary, { metadata: { annotations } }) : [];
}

function prepare(goal: Goal, live: Live<StatefulSet>, decided: Decided): Write[] {
  const { primary } = live;
  const roster = currentRoster(live);
  const moves = live.claims.some(({ metadata }) => decided.membership?.moved.includes(metadata.uid ?? ""));
  const needsRoster = !live.isRosterHidden && readsRoster(wantedStatefulSet(goal, live, decided).spec.template);
  const size = live.members.length;
  return [
    ...disarmingClaimPolicy(live),
    ...creatingClaims(goal, live),
    ...(areSecretsHidden(live) ? [] : writingSecrets(goal, live)),
    // The pods of an earlier release need the label before the Service selects it.
    ...podsOf(live).flatMap((pod) => (servingLabelOf(pod) ? [] : serving(pod, true))),
    ...writingCompanions(goal, live),
    ...writingBackupClaim(goal, live),
    ...writingCronJob(goal, live, primary?.spec.template),
    ...(needsRoster ? writingRoster(goal, live, { ...roster, moving: roster.moving || moves || undefined }) : []),
    ...(primary && primary.spec.replicas !== size
      ? patching(STATEFUL_SETS, primary, { spec: { replicas: size } })
      : []),
  ];
}

/** A template without the roster switches to it only when the pods restart anyway or the members change. */
function wantedStatefulSet(goal: Goal, live: Live<StatefulSet>, decided: Decided): StatefulSet {
  const { primary: former, seals } = decided;
  const defaults = defaultsOf(goal, live);
  const carried = live.primary
    ? { own: live.primary.metadata, template: live.primary.spec.template.metadata }
    : carriedTags(live);
  const base = live.primary ?? former;
  const render = (template: StatefulSet["spec"]["template"]): StatefulSet =>
    renderStatefulSet(goal, defaults.members, template, carried.own);
  if (
    base &&
    !hasEarlierPods(base) &&
    hasWantedTls(goal, live, base) &&
    (seals !== "forced" || readsRoster(base.spec.template))
  ) {
    if (hasWantedPods(goal, defaults, base) || isAdmitted(goal, live, base)) return render(base.spec.template);
  }
  // Pods without a StatefulSet come from a killed growth. The new template has to match them, or they would restart.
  const orphans = base ? [] : podsOf(live);
  const isSealed = [base?.spec.template, ...orphans].some((template) => template && readsRoster(template));
  const usesRoster = isSealed || seals === "forced" || (seals === "allowed" && orphans.length === 0);
  const sleeps = orphans.length > 0 ? orphans.some(sleepsBeforeStop) : decided.sleepsBeforeStop;
  return render(
    freshPodTemplate(goal, { ...defaults, readsRoster: usesRoster, sleepsBeforeStop: sleeps }, carried.template),
  );
}

function writingStatefulSet(goal: Goal, live: Live<StatefulSet>, decided: Decided): Write[] {
  const wanted = wantedStatefulSet(goal, live, decided);
  if (!live.primary) return [{ verb: "create", type: STATEFUL_SETS, object: wanted, isPrimary: true }];
  return patching(STATEFUL_SETS, live.primary, patchBetween(live.primary, wanted)).map((write) => ({
    ...write,
    isPrimary: true,
  }));
}

/** The claim template is immutable, so changing it means re-creating the StatefulSet while its pods keep running. */
function needsNewStatefulSet({ values }: Goal, primary: StatefulSet): boolean {
  return !hasClaimTemplate(primary, askedSpec(TEMPLATE_PATHS, values));
}

function dryRuns(goal: Goal, live: Live<StatefulSet>, decided: Decided): Write[] {
  const { primary } = live;
  const object = wantedStatefulSet(goal, live, decided);
  const anew: Write[] =
    primary && needsNewStatefulSet(goal, primary)
      ? [{ verb: "create", type: STATEFUL_SETS, object }, ...deleting(STATEFUL_SETS, primary, true)]
      : [];
  // Ignore a quota error in this dry run, because the old claim still counts. The plan has checked the quota itself.
  const joining = { ...creatingClaim(goal, live, memberAt(goal.values, 0).claim), failsOn: "allButQuota" as const };
  const claims = decided.membership ? [joining] : creatingClaims(goal, live).slice(0, 1);
  const others = prepare(goal, live, decided).filter(({ type }) => type !== CLAIMS && type !== STATEFUL_SETS);
  const backups = [
    ...writingBackupClaim(goal, live).filter(({ verb }) => verb === "create"),
    ...(primary ? [] : writingCronJob(goal, live, object.spec.template)),
  ];
  const jobs = decided.restore
    ? [creatingJob(goal, restoreJobName(goal.target.name), tryingPod(goal, live, decided.restore))]
    : [];
  return [...writingStatefulSet(goal, live, decided), ...anew, ...claims, ...others, ...backups, ...jobs];
}

function writePrimary(goal: Goal, live: Live<StatefulSet>, decided: Decided): Next | undefined {
  const { primary } = live;
  if (!primary || !needsNewStatefulSet(goal, primary)) return firstOf(writingStatefulSet(goal, live, decided));
  const asked = askedSpec(TEMPLATE_PATHS, goal.values);
  // A volume that no pod has mounted cannot finish growing, and that pod may be waiting for this very update.
  const mounted = live.members.flatMap(({ pod, claim }) => (claim && isReady(pod) ? [claim] : []));
  const staying = mounted.filter(({ metadata }) => !decided.membership?.moved.includes(metadata.uid ?? ""));
  const heldUp = explainFinalizers(goal, primary);
  const step = heldUp ? fail(heldUp) : awaitDriver(goal, awaited(goal, openChanges(staying, asked)));
  if (step) {
    // A timeout must not leave the claims with one owner and the StatefulSet with another.
    const annotations = withMarks(primary.metadata.annotations, goal.owner);
    const marks = patching(STATEFUL_SETS, primary, metadataPatch(primary, { annotations }));
    return firstOf(tokenOn(primary) === goal.owner.token ? [] : marks) ?? step;
  }
  return firstOf([...noting(goal, live, primary), ...deleting(STATEFUL_SETS, primary, true)]);
}

function status(_goal: Goal, live: Live<StatefulSet>): Status {
  const { metadata, status: seen } = live.primary ?? {};
  if (!seen?.updateRevision || (seen.observedGeneration ?? 0) < (metadata?.generation ?? 0)) {
    return { waitingFor: "the StatefulSet controller" };
  }
  if (live.surplusPods.length > 0) return { waitingFor: `${namesOf(live.surplusPods).join(", ")} to stop` };
  return {
    outdated: podsOf(live).filter((pod) => pod.metadata.labels?.["controller-revision-hash"] !== seen.updateRevision),
  };
}

import type { Goal } from "../../../core/goal";
import { tokenOn, withMarks } from "../../../core/ownership";
import { type Finding, refusal, warning } from "../../../core/plan";
import { deleting, firstOf, metadataPatch, type Next, patching, type Write, wait } from "../../../core/step";
import { CLAIMS, type Claim, namesOf, STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import { bytesOf } from "../../../util/quantity";
import { askedSpec, belowCapacity, requestOf, sizeOf } from "../../../volumes/claims";
import { TEMPLATE_PATHS } from "../../fields";
import { admittedDigest } from "../../model/admission";
import type { Backend, Status } from "../../model/backend";
import { isReady, type Live, podsOf } from "../../model/live";
import { isRejoining, JOIN_FLAG, LOCKSERVER_RUNBOOK } from "../../model/loss";
import {
  checkImage,
  checkQuota,
  declaredQuota,
  MODE_FLAG,
  QUOTA_FLAG,
  RETENTION_FLAG,
  runningImages,
} from "../../model/settings";
import { carriedTags, noting } from "./carried";
import { companionDrift, readToggles, removingCompanions, takenCompanions, writingCompanions } from "./companions";
import { ETCD_LOCKSERVER, layoutOf, selectorOf } from "./fields";
import {
  freshPodTemplate,
  hasClaimTemplate,
  hasWantedPods,
  isLockserver,
  keepsSkeleton,
  patchBetween,
  readStatefulSet,
  renderStatefulSet,
} from "./manifest";
import { misreadsDuration } from "./pod-template";
import { defaultsOf, recordedImage, recordedMembers, recordsOf } from "./records";

export const statefulSetBackend: Backend<StatefulSet> = {
  table: ETCD_LOCKSERVER,
  primaryType: STATEFUL_SETS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: false,
  runbook: LOCKSERVER_RUNBOOK,
  layout: layoutOf,
  read: (goal, live, primary) => readStatefulSet(goal, defaultsOf(goal, live), primary, readToggles(goal, live)),
  drift,
  podSettings: ({ spec: { template } }) => ({
    ...template.metadata,
    creationTimestamp: undefined,
    spec: template.spec,
  }),
  review,
  rehearsals,
  records: recordsOf,
  prepare: (goal, live) => [...creatingClaims(goal, live), ...writingCompanions(goal, live)],
  writePrimary,
  status,
  tidy: (goal, live) => noting(goal, live),
  removeRest: (goal, live) => firstOf(removingCompanions(goal, live)),
};

function isAdmitted(goal: Goal, live: Live<StatefulSet>, primary: StatefulSet): boolean {
  return admittedDigest(statefulSetBackend, goal, live, primary) !== undefined;
}

function drift(goal: Goal, live: Live<StatefulSet>, primary: StatefulSet): string[] {
  const { replicas, updateStrategy } = primary.spec;
  const defaults = defaultsOf(goal, live);
  const hasSkeleton = keepsSkeleton(goal, defaults, primary) || isAdmitted(goal, live, primary);
  return [
    ...(replicas === readStatefulSet(goal, defaults, primary).replicas
      ? []
      : [`its StatefulSet is scaled to ${replicas}`]),
    ...(updateStrategy?.type === "OnDelete" && hasSkeleton ? [] : ["its StatefulSet was edited"]),
    ...(hasClaimTemplate(primary, askedSpec(TEMPLATE_PATHS, goal.values))
      ? []
      : ["its StatefulSet has another claim template"]),
    ...companionDrift(goal, live),
  ];
}

function review(goal: Goal, live: Live<StatefulSet>): Finding[] {
  const { label, values, target } = goal;
  const { primary } = live;
  if (primary && !isLockserver(primary)) {
    return [
      refusal(
        `${label} cannot be adopted: the StatefulSet of that name was not made by an EtcdLockserver. Choose another name.`,
      ),
    ];
  }
  const findings = takenCompanions(goal, live).map(refusal);
  const members = recordedMembers(live);
  if (members !== undefined && members !== values.replicas) {
    findings.push(
      refusal(
        `replicas: the claims that exist hold an etcd of ${members} members, and membership is fixed when etcd first starts. Set replicas: ${members}, or delete those claims to start empty.`,
      ),
    );
  }
  if (live.claims.length === 0 && isRejoining(values)) {
    findings.push(
      refusal(`extraFlags: with ${JOIN_FLAG} set to "existing", a new etcd cannot start. Remove that flag.`),
    );
  }
  if (values.createPeerService === false) {
    findings.push(
      warning(
        `${label} has no peer Service of its own. Supply a headless ${target.name}-peer that publishes addresses that are not ready.`,
      ),
    );
  }
  const defaults = defaultsOf(goal, live);
  if (primary && misreadsDuration(primary.spec.template, values) && hasWantedPods(goal, defaults, primary)) {
    findings.push(
      warning(
        `${label}: its members read the duration in ${RETENTION_FLAG} as a number of revisions. Set extraFlags["${MODE_FLAG}"] to "periodic", which restarts them one at a time.`,
      ),
    );
  }
  const running = runningImages(live);
  const lastRun = running.length > 0 ? running : [recordedImage(live) ?? []].flat();
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  return [
    ...findings,
    ...checkImage(goal, String(values.image ?? defaults.image), lastRun),
    ...checkQuota(goal, declaredQuota(values) ?? bytesOf(defaults.quota), volume, `extraFlags["${QUOTA_FLAG}"]`),
  ];
}

/** They are made here and not by the StatefulSet's controller, so that they carry their marks from the start. */
function creatingClaims(goal: Goal, live: Live<StatefulSet>): Write[] {
  const { target, values, owner } = goal;
  const annotations = withMarks(recordsOf(goal, live, false), owner);
  return live.members
    .filter(({ claim }) => !claim)
    .map(({ claimName = "" }) => {
      const metadata = { ...target, name: claimName, labels: selectorOf(target.name), annotations };
      const object: Claim = { metadata, spec: askedSpec(TEMPLATE_PATHS, values) };
      return { verb: "create", type: CLAIMS, object };
    });
}

/** `former` is the StatefulSet that this operation has deleted in order to make it anew. */
function wantedStatefulSet(goal: Goal, live: Live<StatefulSet>, former?: StatefulSet): StatefulSet {
  const defaults = defaultsOf(goal, live);
  const carried = live.primary
    ? { own: live.primary.metadata, template: live.primary.spec.template.metadata }
    : carriedTags(live);
  const base = live.primary ?? former;
  const staysAsItIs = base && (hasWantedPods(goal, defaults, base) || isAdmitted(goal, live, base));
  return renderStatefulSet(
    goal,
    staysAsItIs ? base.spec.template : freshPodTemplate(goal, defaults, carried.template),
    carried.own,
  );
}

function writingStatefulSet(goal: Goal, live: Live<StatefulSet>, former?: StatefulSet): Write[] {
  const wanted = wantedStatefulSet(goal, live, former);
  if (!live.primary) return [{ verb: "create", type: STATEFUL_SETS, object: wanted, isPrimary: true }];
  return patching(STATEFUL_SETS, live.primary, patchBetween(live.primary, wanted)).map((write) => ({
    ...write,
    isPrimary: true,
  }));
}

/** The claim template is immutable, so for another one the StatefulSet is made anew around its running pods. */
function needsNewStatefulSet({ values }: Goal, primary: StatefulSet): boolean {
  return !hasClaimTemplate(primary, askedSpec(TEMPLATE_PATHS, values));
}

function rehearsals(goal: Goal, live: Live<StatefulSet>): Write[] {
  const { primary } = live;
  const anew: Write[] =
    primary && needsNewStatefulSet(goal, primary)
      ? [
          { verb: "create", type: STATEFUL_SETS, object: wantedStatefulSet(goal, live) },
          ...deleting(STATEFUL_SETS, primary, true),
        ]
      : [];
  return [
    ...writingStatefulSet(goal, live),
    ...anew,
    ...creatingClaims(goal, live).slice(0, 1),
    ...writingCompanions(goal, live),
  ];
}

function writePrimary(goal: Goal, live: Live<StatefulSet>, planned: StatefulSet | undefined): Next | undefined {
  const { primary } = live;
  if (!primary || !needsNewStatefulSet(goal, primary)) return firstOf(writingStatefulSet(goal, live, planned));
  const asked = askedSpec(TEMPLATE_PATHS, goal.values);
  // A volume that no pod has mounted cannot finish growing, and that pod may be waiting for this very update.
  const mounted = live.members.flatMap(({ pod, claim }) => (claim && isReady(pod) ? [claim] : []));
  const growing = goal.values.waitForReady === false ? [] : namesOf(belowCapacity(mounted, asked));
  if (growing.length > 0) {
    // A timeout must not leave the claims with one owner and the StatefulSet with another.
    const annotations = withMarks(primary.metadata.annotations, goal.owner);
    const marks = patching(STATEFUL_SETS, primary, metadataPatch(primary, { annotations }));
    return (
      firstOf(tokenOn(primary) === goal.owner.token ? [] : marks) ??
      wait(`growing ${growing.join(", ")} to ${sizeOf(asked)}`)
    );
  }
  return firstOf([...noting(goal, live, primary), ...deleting(STATEFUL_SETS, primary, true)]);
}

function status(_goal: Goal, live: Live<StatefulSet>): Status {
  const { metadata, status: seen } = live.primary ?? {};
  if (!seen?.updateRevision || (seen.observedGeneration ?? 0) < (metadata?.generation ?? 0)) {
    return { waitingFor: "the StatefulSet controller" };
  }
  return {
    outdated: podsOf(live).filter((pod) => pod.metadata.labels?.["controller-revision-hash"] !== seen.updateRevision),
  };
}

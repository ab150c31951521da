// The definition of an etcd that an operator runs.

import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { fail, firstOf, type Hold, type Next, type Write } from "../../core/step";
import type { SpecObject } from "../../kube/objects";
import { member } from "../../util/json";
import type { Storage } from "../../volumes/surroundings";
import { findCauses } from "../shared/causes";
import { blocks, checkData, conflictsOf, decideOnDiscard } from "../shared/check-data";
import { commonParts } from "../shared/definition";
import { nextStepOfDelete, planDelete } from "../shared/delete";
import { clearSpaceAlarm } from "../shared/health";
import { impactOf } from "../shared/impact";
import type { EtcdKind } from "../shared/kind";
import { awaitLinks } from "../shared/links";
import { afterDiscard, type Live } from "../shared/live";
import { explainLoss, JOIN_FLAG, lossOf } from "../shared/loss";
import { failOnLostNode } from "../shared/lost-node";
import { endingReplacement, whyNotOurs } from "../shared/marks";
import { observeVolumes, withDisksAndHealth } from "../shared/observe";
import {
  awaitDeletedPrimary,
  discardData,
  failOnRejectedFlags,
  finished,
  keepDisks,
  requireOwnership,
  settleClaims,
} from "../shared/phases";
import { type EtcdPlan, nothingPlanned, type OwnPlan, planChange } from "../shared/plan";
import { type Reader, readEtcd } from "../shared/read";
import { awaitDisks } from "../shared/retention";
import { type Restart, roll } from "../shared/roll";

/** What differs between the two operators. Apart from `observe`, all of it is pure. */
export interface Operator<L extends Live<SpecObject>> extends Reader<L> {
  kind: EtcdKind<SpecObject>;
  /** Such as "the Vitess operator". */
  name: string;
  observe(cluster: ClusterReader, goal: Goal): Promise<L>;
  /** Why the objects can never be this resource's, whatever `adopt` says. */
  whyNotAdoptable?(goal: Goal, live: L): string | undefined;
  /** Reasons beyond the claims' own specs why the wanted values would destroy the live data. */
  conflicts(goal: Goal, live: L): string[];
  /** If the data is discarded, `live` shows what is left after that. */
  plan(goal: Goal, live: L): Pick<OwnPlan, "findings" | "needs" | "dryRuns">;
  /** Writes the claims and the spec. The spec is written once. If it then differs, the read-back names the field. */
  write(goal: Goal, live: L): Write[];
  /** How a member restarts, if not by the delete of its pod. */
  restart?(goal: Goal, live: L): Restart;
  /** Removes what the operator leaves behind in an update. */
  tidy?(goal: Goal, live: L): Write[];
  /** How long an update has to stay finished before it ends. */
  holdAtEnd?(goal: Goal, live: L): Hold | undefined;
  /** Waits for what has to go after the custom resource, and before the pods and claims. */
  awaitRemoval?(live: L): Next | undefined;
}

interface Surroundings {
  storage: Storage;
  /** Whether the cluster has the operator's CRD. */
  isServed: boolean;
}

export function operatorDefinition<L extends Live<SpecObject>>(
  operator: Operator<L>,
): ResourceDefinition<L, Surroundings, EtcdPlan> {
  const { kind } = operator;
  return {
    ...commonParts(kind, operator),
    impact: (edit) => impactOf(kind, edit),
    observe: async (cluster, goal) => withDisksAndHealth(cluster, goal, await operator.observe(cluster, goal)),
    observeSurroundings: async (cluster, goal, live) => ({
      storage: await observeVolumes(cluster, goal, live),
      isServed: goal.intent === "delete" || live.primary !== undefined || (await cluster.api.serves(kind.primaryType)),
    }),
    plan: (goal, live, surroundings) =>
      goal.intent === "delete" ? planDelete(goal, live, []) : plan(operator, goal, live, surroundings),
    next: (goal, live, plan) => failOnLostNode(goal, live, nextStep(operator, goal, live, plan)),
    read: (goal, live) => readEtcd(operator, goal, live, { loss: lossOf(goal, live) }),
    explainWait: findCauses,
    cleanUp: (goal, live) => (goal.intent === "delete" ? [] : endingReplacement(goal, live)),
  };
}

function plan<L extends Live<SpecObject>>(
  operator: Operator<L>,
  goal: Goal,
  live: L,
  { storage, isServed }: Surroundings,
): EtcdPlan {
  const notOurs = operator.whyNotAdoptable?.(goal, live) ?? whyNotOurs(goal, live);
  if (notOurs) return nothingPlanned([refusal(notOurs)]);
  const decision = decideOnDiscard(goal, live, [
    ...conflictsOf(goal, live, live.claims, storage),
    ...operator.conflicts(goal, live),
  ]);
  const aboutData = checkData(goal, live, decision);
  if (blocks(goal, live, decision, aboutData)) return nothingPlanned(aboutData);
  const { discards } = decision;
  const kept = discards ? afterDiscard(live, live.kind.layout(goal.values).members) : live;
  const own = operator.plan(goal, kept);
  const lost = discards ? undefined : explainUnrepaired(goal, live);
  return planChange(operator, goal, live, kept, storage, {
    discards,
    findings: [
      ...aboutData,
      ...(lost ? [warning(lost)] : []),
      ...(isServed ? [] : [lackedDefinition(goal, live.kind, operator.name)]),
      ...own.findings,
    ],
    needs: own.needs,
    dryRuns: isServed ? own.dryRuns : [],
  });
}

function lackedDefinition({ label }: Goal, { primaryType }: EtcdKind, name: string): Finding {
  const crd = `${primaryType.plural}.${primaryType.apiVersion.split("/")[0]}`;
  return obstacle(
    `${label} needs the CRD ${crd}, which the cluster lacks. Install ${name} first, or use EtcdLockserver, which needs no operator.`,
  );
}

/** An operator repairs no member, so waiting for one helps only while the user is adding it again by hand. */
function explainUnrepaired(goal: Goal, live: Live): string | undefined {
  const loss = lossOf(goal, live);
  const isRejoining = member(goal.values.extraFlags, JOIN_FLAG) === "existing";
  return loss.total || (loss.members.length > 0 && !isRejoining) ? explainLoss(goal, live, loss) : undefined;
}

function nextStep<L extends Live<SpecObject>>(operator: Operator<L>, goal: Goal, live: L, plan: EtcdPlan): Next {
  const removal = operator.awaitRemoval?.(live);
  if (goal.intent === "delete") return nextStepOfDelete(goal, live, plan, removal);
  const [lost, status] = [explainUnrepaired(goal, live), operator.status(goal, live)];
  return (
    requireOwnership(goal, live) ??
    keepDisks(goal, live) ??
    discardData(goal, live, plan, removal) ??
    awaitDeletedPrimary(goal, live) ??
    firstOf(operator.write(goal, live)) ??
    (lost ? fail(lost) : undefined) ??
    clearSpaceAlarm(goal, live) ??
    failOnRejectedFlags(goal, live, status, roll(goal, live, status, operator.restart?.(goal, live))) ??
    awaitDisks(goal, live) ??
    awaitLinks(goal, live) ??
    firstOf(operator.tidy?.(goal, live) ?? []) ??
    settleClaims(goal, live, plan) ?? { ...finished(goal, live), hold: operator.holdAtEnd?.(goal, live) }
  );
}

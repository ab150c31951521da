// The definition of an etcd that an operator runs.

import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { fail, type Next } from "../../core/step";
import type { SpecObject } from "../../kube/objects";
import { member } from "../../util/json";
import type { Storage } from "../../volumes/surroundings";
import { explainAdmission } from "../shared/admission";
import { findCauses } from "../shared/causes";
import { blocks, checkData, conflictsOf, decideOnDiscard } from "../shared/check-data";
import { consequencesOf } from "../shared/consequences";
import { commonParts } from "../shared/definition";
import { planDelete } from "../shared/delete";
import { impactOf } from "../shared/impact";
import type { EtcdKind } from "../shared/kind";
import { afterDiscard, type Live } from "../shared/live";
import { explainLoss, JOIN_FLAG, lossOf } from "../shared/loss";
import { failOnLostNode } from "../shared/lost-node";
import { endingReplacement, whyNotOurs } from "../shared/marks";
import { observeVolumes, withDisksAndHealth } from "../shared/observe";
import { type EtcdPlan, nothingPlanned, type OwnPlan, planChange } from "../shared/plan";
import { type Reader, readEtcd } from "../shared/read";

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
  next(goal: Goal, live: L, plan: EtcdPlan): Next;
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
    ...commonParts<L>(kind),
    impact: (edit) => ({ ...impactOf(kind, edit), consequences: consequencesOf(kind, edit) }),
    observe: async (cluster, goal) => withDisksAndHealth(cluster, goal, await operator.observe(cluster, goal)),
    observeSurroundings: async (cluster, goal, live) => ({
      storage: await observeVolumes(cluster, goal, live),
      isServed: goal.intent === "delete" || live.primary !== undefined || (await cluster.api.serves(kind.primaryType)),
    }),
    plan: (goal, live, surroundings) =>
      goal.intent === "delete" ? planDelete(goal, live, []) : plan(operator, goal, live, surroundings),
    next: (goal, live, plan) => failOnLostNode(goal, live, operator.next(goal, live, plan)),
    read: (goal, live) => readEtcd(operator, goal, live, { loss: lossOf(goal, live) }),
    explainWait: findCauses,
    explainAdmission: (goal, live) => explainAdmission(operator, goal, live),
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
      ...(isServed ? [] : [lackedDefinition(operator, goal)]),
      ...own.findings,
    ],
    needs: own.needs,
    dryRuns: isServed ? own.dryRuns : [],
  });
}

function lackedDefinition(
  { kind: { primaryType }, name }: Pick<Operator<Live<SpecObject>>, "kind" | "name">,
  { label }: Goal,
): Finding {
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

export function failOnLoss(goal: Goal, live: Live): Next | undefined {
  const lost = explainUnrepaired(goal, live);
  return lost ? fail(lost) : undefined;
}

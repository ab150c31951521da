import type { ResourceDefinition } from "../core/definition";
import { tokenOn } from "../core/ownership";
import type { KubeObject } from "../kube/objects";
import { askedSpec } from "../volumes/claims";
import { findCauses } from "./causes";
import { explainAdmission } from "./model/admission";
import type { Backend, Surroundings } from "./model/backend";
import { withConfirmedConsent } from "./model/consent";
import { consequencesOf } from "./model/consequences";
import { impactOf } from "./model/impact";
import { type Live, ownedObjects } from "./model/live";
import { endingReplacement, resume } from "./model/marks";
import { nextStep } from "./model/next";
import { type EtcdPlan, planEtcd } from "./model/plan";
import { readEtcd } from "./model/read";
import { podsToServe, returningToService } from "./model/serving";
import { observe } from "./observe";
import { observeSurroundings } from "./surroundings";

export function etcdDefinition<Primary extends KubeObject>(
  backend: Backend<Primary>,
): ResourceDefinition<Live<Primary>, Surroundings, EtcdPlan> {
  return {
    table: backend.table,
    primaryType: backend.primaryType,
    waitsOnDelete: true,
    impact: (edit) => ({ ...impactOf(backend, edit), consequences: consequencesOf(backend, edit) }),
    observe: (cluster, goal) => observe(backend, cluster, goal),
    resume: (goal, live) => resume(withConfirmedConsent(goal, live), live),
    observeSurroundings: (cluster, goal, live) => observeSurroundings(backend, cluster, goal, live),
    plan: (goal, live, surroundings) => planEtcd(backend, goal, live, surroundings),
    next: (goal, live, plan) => nextStep(backend, goal, live, plan),
    read: (goal, live) => readEtcd(backend, goal, live),
    primary: ({ primary }) => primary,
    objects: ownedObjects,
    explainWait: (cluster, { values }, live) => findCauses(cluster, live, askedSpec(backend.claimPaths, values)),
    explainAdmission: (goal, live) => explainAdmission(backend, goal, live),
    // State is about to record the failed operation, so the marks of an unrecorded replace are removed.
    cleanUp: (goal, live) =>
      goal.intent === "delete"
        ? []
        : [
            ...endingReplacement(backend, goal, live),
            ...(backend.snapshots?.cleanUp(goal, live) ?? []),
            ...(live.primary && tokenOn(live.primary) === goal.owner.token
              ? returningToService(podsToServe(live))
              : []),
          ],
  };
}

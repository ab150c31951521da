// The interface that each resource implements. The Pulumi adapter, the report and the docs use nothing else.

import type { FieldTable } from "./field";
import type { Goal, Observation } from "./goal";
import type { Edit, Impact } from "./impact";
import type { ApiType, KubeObject } from "./objects";
import type { Plan } from "./plan";
import type { ClusterReader } from "./reader";
import type { Next, Write } from "./step";

/**
 * `Live` is the resource's own objects, and `Surroundings` is whatever else its plan depends on. Only the methods
 * that take a `ClusterReader` touch the cluster, and they only read. All the others are pure.
 */
export interface ResourceDefinition<Live = unknown, Surroundings = unknown, OwnPlan extends Plan = Plan> {
  table: FieldTable;
  /** The kind of the object whose UID stands for the resource. */
  primaryType: ApiType;
  /** Whether a delete waits, so that its timeout has to be in state. */
  waitsOnDelete: boolean;

  /** What an edit can do at most. It needs no cluster, so the report and the update get the same answer. */
  impact(edit: Edit): Impact;

  observe(cluster: ClusterReader, goal: Goal): Promise<Live>;
  /** The goal, corrected by what an earlier run of the resource has left in the cluster. */
  resume?(goal: Goal, live: Live): Goal;
  observeSurroundings(cluster: ClusterReader, goal: Goal, live: Live): Promise<Surroundings>;
  /** Whether the operation may start. A preview and the operation itself both ask here. */
  plan(goal: Goal, live: Live, surroundings: Surroundings): OwnPlan;
  /** What to do now. The loop asks again after every write and every pause. */
  next(goal: Goal, live: Live, plan: OwnPlan): Next;

  /** Converts the live objects to values. Undefined means that the resource is gone and can leave state. */
  read(goal: Goal, live: Live): Observation | undefined;
  primary(live: Live): KubeObject | undefined;
  /** The objects that carry the ownership marks: the primary one, and any claims. */
  objects(live: Live): KubeObject[];

  /** Why a wait did not end, one cause to a line. */
  explainWait?(cluster: ClusterReader, goal: Goal, live: Live): Promise<string[]>;
  /** Returns a warning if admission control has changed the object in `goal.written`. */
  explainAdmission?(goal: Goal, live: Live): string | undefined;
  /** The steps that bring a workload back after a failure. The loop takes them until there is none. */
  retreat?(goal: Goal, live: Live): Next | undefined;
  /** Whether a killed run has left a workload in need of an update. State cannot know, so every `diff` asks. */
  isInterrupted?(live: Live): boolean;
  /** What to remove after an operation has failed. */
  cleanUp?(goal: Goal, live: Live): Write[];
}

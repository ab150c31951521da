import type { ResourceDefinition } from "../core/definition";
import type { Goal, Observation } from "../core/goal";
import type { KubeObject } from "../core/objects";
import { lostMarks, ownershipOf } from "../core/ownership";
import { obstacle } from "../core/plan";
import type { ClusterReader } from "../core/reader";
import { isServed, lookUp } from "./catalog";
import { type ClassKind, type LiveClass, needsApi } from "./kind";
import { changesFrom, readClass } from "./manifest";
import { nextStep, planClass } from "./plan";
import { leftNote, noteName, removingNote, unfinishedSwap } from "./swap-note";

export function classDefinition<T extends KubeObject, Surroundings>(
  kind: ClassKind<T, Surroundings>,
): ResourceDefinition<LiveClass<T>, Surroundings | undefined> {
  return {
    table: kind.table,
    primaryType: kind.type,
    waitsOnDelete: false,
    impact: kind.impact,
    observe: (cluster, goal) => observe(kind, cluster, goal),
    async observeSurroundings(cluster, goal, { object }) {
      const canGoOn = !kind.remedy || object || goal.intent === "delete" || (await isServed(cluster, kind.type));
      const changes = object && goal.intent !== "delete" ? changesFrom(kind.defaultMarks, goal, object) : [];
      return canGoOn ? kind.observeSurroundings(cluster, goal, object, changes) : undefined;
    },
    // A missing API only warns in a preview, since the same program may install it.
    plan: (goal, live, around) =>
      around ? planClass(kind, goal, live, around) : { findings: [obstacle(`${goal.label} ${needsApi(kind)}`)] },
    next: (goal, live) => nextStep(kind, goal, live),
    read: (goal, live) =>
      live.object ? read(kind, goal, live.object, leftNote(goal, live)) : unfinishedSwap(goal, live),
    primary: ({ object }) => object,
    objects: ({ object }) => (object ? [object] : []),
    // The swap's note is needed only while the class is missing, or about to be.
    cleanUp: (goal, live) =>
      live.object && !live.object.metadata.deletionTimestamp ? removingNote(kind, goal, live) : [],
  };
}

async function observe<T extends KubeObject>(
  { type }: ClassKind<T>,
  cluster: ClusterReader,
  goal: Goal,
): Promise<LiveClass<T>> {
  const { intent, target } = goal;
  const shared = await lookUp(cluster, type, target.name);
  // The cached list can be stale, so confirm a missing class with a GET. A create can skip the GET, because it fails
  // with a conflict if the class exists.
  const object = shared || intent === "create" ? shared : await cluster.api.get(type, target);
  return { object, note: await lookUp(cluster, type, noteName(goal)) };
}

function read(kind: ClassKind, goal: Goal, live: KubeObject, unfinished?: string): Observation {
  const { owner } = goal;
  // Do not store the UID of an unmarked object, because a matching UID in state counts as proof of ownership.
  const uid = ownershipOf(live, owner) === "unmarked" ? owner.stored?.uid : live.metadata.uid;
  const incomplete = live.metadata.deletionTimestamp ? "is being deleted" : lostMarks(live, owner) || unfinished;
  return { values: readClass(kind.defaultMarks, goal, live), uid: uid ?? "", incomplete };
}

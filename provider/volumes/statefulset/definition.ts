import type { ResourceDefinition } from "../../core/definition";
import type { Goal, Observation } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { isStanding, labelSelectorOf } from "../../core/objects";
import type { ClusterReader } from "../../core/reader";
import { CLAIMS, PODS, REVISIONS, STATEFUL_SETS } from "../../kube/objects";
import { hasUnknown } from "../../util/json";
import { isMoveDue } from "../foreign/declared";
import { RECOVERY } from "../foreign/definition";
import { impactOnClaims } from "../foreign/impact";
import { observeSurroundings } from "../foreign/plan";
import { readClaims } from "../foreign/read";
import { explainWait } from "../foreign/steps";
import { observeMoves, partsOf } from "../move/live";
import type { MoveSurroundings } from "../move/plan";
import { observeCopies, savedIn } from "../recreate";
import { STATEFUL_SET_VOLUMES } from "./fields";
import { isClaimOf, type Live, templateIn, volumesOf } from "./live";
import { cleanUp, nextStep } from "./next";
import { planVolumes, RECREATES, type VolumesPlan } from "./plan";

export const statefulSetVolumes: ResourceDefinition<Live, MoveSurroundings, VolumesPlan> = {
  ...RECOVERY,
  table: STATEFUL_SET_VOLUMES,
  primaryType: STATEFUL_SETS,
  impact,
  observe,
  observeSurroundings: (cluster, goal, live) => observeSurroundings(cluster, goal, volumesOf(goal, live)),
  plan: planVolumes,
  next: nextStep,
  read,
  primary: ({ statefulSet }) => statefulSet,
  objects: ({ statefulSet, copies, moves }) => [statefulSet ?? [], copies, moves.open.flatMap(partsOf)].flat(),
  explainWait: (cluster, goal, live) => explainWait(cluster, live, volumesOf(goal, live)),
  isInterrupted: (live) => live.copies.length > 0 || RECOVERY.isInterrupted(live),
  cleanUp: (goal, live) => [...cleanUp(goal, live), ...RECOVERY.cleanUp(goal, live)],
};

function impact(edit: Edit): Impact {
  if (!edit.wanted) return { notes: ["The StatefulSet and its volumes stay as they are."] };
  const { notes, ...rest } = impactOnClaims(edit);
  if (edit.noted?.some((text) => text.includes(RECREATES))) {
    return { ...rest, notes: [...notes, "The StatefulSet is re-created, which restarts no pod."] };
  }
  const undecided = "The StatefulSet may be re-created, which restarts no pod.";
  return { ...rest, notes: hasUnknown(edit.wanted) ? [...notes, undecided] : notes };
}

async function observe(cluster: ClusterReader, goal: Goal): Promise<Live> {
  const { api } = cluster;
  const { name, namespace } = goal.target;
  const statefulSet = await api.get(STATEFUL_SETS, goal.target);
  const { copies } = await observeCopies(api, goal.target);
  const known = statefulSet ?? savedIn({ copies });
  const [all, pods, revision] = await Promise.all([
    // List all claims, because one that was created by hand has the expected name but not the labels.
    api.list(CLAIMS, { namespace }),
    known ? api.list(PODS, { namespace, labelSelector: labelSelectorOf(known.spec.selector?.matchLabels) }) : [],
    known && !statefulSet
      ? api.list(REVISIONS, { namespace, fieldSelector: `metadata.name=${known.status?.updateRevision}` })
      : undefined,
  ]);
  const templates = known?.spec.volumeClaimTemplates ?? [];
  const claims = all.filter((claim) => templates.some(({ metadata }) => isClaimOf(name, metadata.name, claim)));
  const isDue = statefulSet !== undefined && isMoveDue(goal, volumesOf(goal, { claims, statefulSet }));
  const moves = await observeMoves(cluster, goal, all, isDue);
  // Only an orphaning delete leaves a revision without an owner. Any other delete removes the revisions too.
  const wasOrphaned = revision?.some(({ metadata }) => !metadata.ownerReferences?.length);
  return { at: cluster.now(), statefulSet, copies, wasOrphaned, claims, pods, moves };
}

function read(goal: Goal, live: Live): Observation {
  const { statefulSet: set } = live;
  const volumes = isStanding(set) ? volumesOf(goal, live) : [];
  const isAbsent = !isStanding(set) && live.copies.length === 0;
  const unfinished = [
    ...(isAbsent && goal.intent !== "create" ? ["its StatefulSet does not exist"] : []),
    ...(live.copies.length > 0
      ? [live.wasOrphaned ? "its StatefulSet has to be put back" : "its StatefulSet has to be handed back"]
      : []),
    ...volumes.flatMap(({ key }) => (templateIn(set, key) ? [] : `its StatefulSet has no claim template ${key}`)),
  ];
  return { ...readClaims(goal, live, volumes, unfinished), uid: set?.metadata.uid ?? goal.applied?.uid ?? "" };
}

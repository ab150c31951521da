import type { ResourceDefinition } from "../../core/definition";
import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { readFields } from "../../core/normalise";
import { controllerOf, isStanding, labelSelectorOf } from "../../core/objects";
import type { ClusterReader } from "../../core/reader";
import { CLAIMS, type ClaimSpec, PODS, REVISIONS, STATEFUL_SETS } from "../../kube/objects";
import { isObject } from "../../util/json";
import { requestOf, sizeOf, tooSmall } from "../claims";
import { explainFailures, summarise } from "../driver";
import { causeWithEvent } from "../events";
import { ATTRIBUTES_CLASS } from "../fields";
import { observeCopies, savedIn } from "../recreate";
import { observeStorage, type Storage } from "../surroundings";
import { STATEFUL_SET_VOLUMES } from "./fields";
import { awaitedChanges, isClaimOf, type Live, lacksAttributes, templateIn, volumesOf } from "./live";
import { cleanUp, explainOpenGrowths, nextStep } from "./next";
import { planVolumes, type VolumesPlan } from "./plan";

export const statefulSetVolumes: ResourceDefinition<Live, Storage, VolumesPlan> = {
  table: STATEFUL_SET_VOLUMES,
  primaryType: STATEFUL_SETS,
  waitsOnDelete: false,
  impact,
  observe,
  observeSurroundings(cluster, goal, live) {
    const volumes = goal.intent === "delete" ? [] : volumesOf(goal, live);
    const grows = volumes.some(({ bound, asked }) => tooSmall(bound, asked).length > 0);
    const { asked = {} } = volumes.find((one) => one.asked[ATTRIBUTES_CLASS] !== undefined) ?? {};
    return observeStorage(cluster, asked, { namespace: goal.target.namespace, provisions: false, grows });
  },
  plan: planVolumes,
  next: nextStep,
  read,
  primary: ({ statefulSet }) => statefulSet,
  objects: ({ statefulSet, copies }) => [statefulSet ?? [], copies].flat(),
  async explainWait(cluster, goal, live) {
    const causes = awaitedChanges(goal, live).map(({ claim, state }) =>
      causeWithEvent(cluster, claim, `claim ${claim.metadata.name}`, state),
    );
    return (await Promise.all(causes)).flat();
  },
  cleanUp,
};

/** It deletes no claim and no pod, whatever the edit. */
function impact({ wanted, changes, applied }: Edit): Impact {
  if (!wanted) return { notes: ["The StatefulSet and its volumes stay as they are."] };
  const mayWrite =
    !applied || applied.incomplete || changes.some(({ effect, after }) => effect === "patch" && after !== undefined);
  return {
    notes: mayWrite ? ["If its claim templates differ, the StatefulSet is made anew around its running pods."] : [],
  };
}

async function observe({ api, now }: ClusterReader, { target }: Goal): Promise<Live> {
  const { name, namespace } = target;
  const statefulSet = await api.get(STATEFUL_SETS, target);
  const { copies } = await observeCopies(api, target);
  const known = statefulSet ?? savedIn({ copies });
  if (!known) return { at: now(), copies, claims: [], pods: [] };

  const labelSelector = labelSelectorOf(known.spec.selector?.matchLabels);
  const [claims, pods, revision] = await Promise.all([
    // List all claims, because one that was created by hand has the expected name but not the labels.
    api.list(CLAIMS, { namespace }),
    api.list(PODS, { namespace, labelSelector }),
    statefulSet
      ? undefined
      : api.list(REVISIONS, { namespace, fieldSelector: `metadata.name=${known.status?.updateRevision}` }),
  ]);
  const templates = known.spec.volumeClaimTemplates ?? [];
  return {
    at: now(),
    statefulSet,
    copies,
    // Only an orphaning delete leaves a revision without an owner. Any other delete removes the revisions too.
    wasOrphaned: revision?.some(({ metadata }) => !metadata.ownerReferences?.length),
    claims: claims.filter((claim) => templates.some(({ metadata }) => isClaimOf(name, metadata.name, claim))),
    pods,
  };
}

/** The smallest claim or template gives each size, and a larger one is no drift. */
function read(goal: Goal, live: Live): Observation {
  const { statefulSet: set } = live;
  const values: Values = structuredClone(goal.values);
  const { storage, [ATTRIBUTES_CLASS]: attributes } = values;
  const volumes = isStanding(set) ? volumesOf(goal, live) : [];
  for (const { template, asked, bound } of volumes) {
    const own = set && !controllerOf(set) ? templateIn(set, template) : undefined;
    const specs: ClaimSpec[] = [...bound, ...(own ? [own] : [])].map(({ spec }) => spec);
    const [smallest] = [...tooSmall(bound, asked), ...(own ? [own] : [])]
      .map(({ spec }) => spec)
      .filter((spec) => requestOf(spec) < requestOf(asked))
      .sort((a, b) => Number(requestOf(a) - requestOf(b)));
    if (smallest && isObject(storage)) storage[template] = sizeOf(smallest);
    const other = specs.find((spec) => lacksAttributes(spec, asked));
    if (other && isObject(attributes)) attributes[template] = other[ATTRIBUTES_CLASS];
  }
  const awaited = isStanding(set) ? awaitedChanges(goal, live) : [];
  const isAbsent = !isStanding(set) && live.copies.length === 0;
  const unfinished = [
    ...(isAbsent && goal.intent !== "create" ? ["its StatefulSet does not exist"] : []),
    ...(live.copies.length > 0
      ? [live.wasOrphaned ? "its StatefulSet has to be put back" : "its StatefulSet has to be handed back"]
      : []),
    ...volumes.flatMap(({ template }) =>
      templateIn(set, template) ? [] : `its StatefulSet has no claim template ${template}`,
    ),
    ...summarise(awaited),
  ];
  return {
    values: readFields(goal.table.fields, values),
    uid: set?.metadata.uid ?? goal.applied?.uid ?? "",
    incomplete: unfinished.join("; ") || undefined,
    warnings: [explainFailures(goal, awaited) ?? [], explainOpenGrowths(goal, live).map(({ text }) => text)].flat(),
  };
}

// The operator's StatefulSet, which tells what the members run. The stored spec does not.

import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { readFields } from "../../../core/normalise";
import { isOwnedBy } from "../../../core/objects";
import { type Claim, ETCD_CLUSTERS, type SpecObject, type StatefulSet } from "../../../kube/objects";
import { covers, type Json, type JsonObject, stringsIn } from "../../../util/json";
import { getAt } from "../../../util/path";
import type { Live } from "../../shared/live";
import { readSpec } from "../custom-resource";
import { ETCD_CLUSTER, flagOf } from "./fields";

export interface LiveCluster extends Live<SpecObject> {
  /** The StatefulSet of the resource's name. It may be somebody else's. */
  statefulSet?: StatefulSet;
  sharedClaim?: Claim;
}

const BUILT_IN_FLAGS = [
  "--name",
  "--listen-peer-urls",
  "--listen-client-urls",
  "--initial-advertise-peer-urls",
  "--advertise-client-urls",
];

export function ownStatefulSet({ primary, statefulSet }: LiveCluster): StatefulSet | undefined {
  return isOwnedBy(statefulSet, primary) ? statefulSet : undefined;
}

export function isOperators({ metadata }: StatefulSet): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === ETCD_CLUSTERS.kind) ?? false;
}

/**
 * Keeps the stored `storageSpec` at what the StatefulSet was made with. After an edit to it, the operator's next
 * scaling step changes etcd's membership and then fails on the immutable claim template. The claims grow without it.
 */
export function valuesToStore({ values }: Goal, live: LiveCluster): Values {
  const template = ownStatefulSet(live)?.spec.volumeClaimTemplates?.[0]?.spec;
  if (!template) return values;
  const { requests, limits } = template.resources ?? {};
  const hasOwnLimit =
    limits?.storage !== requests?.storage || getAt(values, "storageSpec.volumeSizeLimit") !== undefined;
  const storageSpec = {
    ...(values.storageSpec as JsonObject),
    volumeSizeRequest: requests?.storage,
    volumeSizeLimit: hasOwnLimit ? limits?.storage : undefined,
    storageClassName: template.storageClassName,
  };
  return readFields(ETCD_CLUSTER.fields, { ...values, storageSpec });
}

export function readEtcdCluster(goal: Goal, live: LiveCluster, { spec = {}, metadata }: SpecObject): Values {
  const statefulSet = ownStatefulSet(live);
  return readSpec(goal, { metadata, spec: { ...spec, ...(statefulSet && running(statefulSet, goal.values, spec)) } });
}

function running({ spec: { template } }: StatefulSet, declared: Values, stored: JsonObject): JsonObject {
  const container = template.spec.containers.find(({ name }) => name === "etcd") ?? template.spec.containers[0];
  const [, repository, version] = /^(.*):([^:/]+)$/.exec(container?.image ?? "") ?? [];
  const overridden = stringsIn(declared.etcdOptions).map(flagOf);
  const isOption = (argument: string): boolean =>
    !BUILT_IN_FLAGS.includes(flagOf(argument)) || overridden.includes(flagOf(argument));
  // The operator writes the StatefulSet, so what admission adds to it cannot be learned from a write of ours.
  const scheduling = (["affinity", "nodeSelector", "tolerations"] as const).map((key) => {
    const asked = getAt(stored, `podTemplate.spec.${key}`);
    return [key, includes(template.spec[key], asked) ? asked : template.spec[key]] as const;
  });
  return {
    version,
    // When it is unset, it is whatever the operator was started with.
    imageRegistry: declared.imageRegistry === undefined && stored.imageRegistry !== repository ? undefined : repository,
    etcdOptions: container?.args?.filter(isOption),
    podTemplate: { metadata: template.metadata, spec: Object.fromEntries(scheduling) },
  };
}

function includes(live: Json | undefined, asked: Json | undefined): boolean {
  if (!Array.isArray(asked) || !Array.isArray(live)) return covers(live, asked);
  return asked.every((item) => live.some((other) => covers(other, item)));
}

// The claims and templates of a cluster, each with what uses it.

import { idOf } from "../../core/common-fields";
import { controllerOf, type Metadata } from "../../core/objects";
import type { Api } from "../../kube/api";
import {
  type Claim,
  CRON_JOBS,
  type CronJob,
  PODS,
  type Pod,
  type PodSpec,
  STATEFUL_SETS,
  type StatefulSet,
} from "../../kube/objects";
import { isOfMove } from "../../volumes/move/record";
import { isClaimOf } from "../../volumes/statefulset/live";
import { claimsOfPod } from "../doctor/cluster-state";
import { type OpenMove, openMoves } from "../doctor/open-moves";
import { readStorage, type StorageState } from "../doctor/storage-state";

/** A workload in the claim's own namespace. */
export interface User {
  kind: string;
  name: string;
}

export interface UsedClaim {
  claim: Claim;
  users: User[];
  pods: Pod[];
}

export interface Template {
  set: StatefulSet;
  template: Claim;
  /** Those of all ordinals, whether or not a pod uses them. */
  claims: Claim[];
}

export interface Inventory {
  storage: StorageState;
  /** By `namespace/name`, and without the claims that moves have made. */
  claims: Map<string, UsedClaim>;
  templates: Template[];
  moves: Map<string, OpenMove>;
}

export async function readInventory(api: Api, namespace: string | undefined): Promise<Inventory> {
  const storage = await readStorage(api, namespace);
  const [pods, sets, cronJobs] = await Promise.all([
    api.list(PODS, { namespace }),
    api.list(STATEFUL_SETS, { namespace }),
    api.serves(CRON_JOBS).then((isServed) => (isServed ? api.list(CRON_JOBS, { namespace }) : [])),
  ]);
  const lasting = [...storage.claims].filter(([, claim]) => !isOfMove(claim));
  const claims = new Map(lasting.map(([id, claim]): [string, UsedClaim] => [id, { claim, users: [], pods: [] }]));
  const use = (id: string, { kind, name }: User): void => {
    const users = claims.get(id)?.users;
    if (!users?.some((user) => user.kind === kind && user.name === name)) users?.push({ kind, name });
  };
  const useAll = (kind: string, metadata: Metadata, spec: PodSpec | undefined): void => {
    for (const id of spec ? claimsOfPod({ metadata, spec }) : []) use(id, { kind, name: metadata.name });
  };

  const templates = templatesOf(sets, lasting);
  for (const { set, claims: own } of templates) {
    for (const { metadata } of own) use(idOf(metadata), { kind: STATEFUL_SETS.kind, name: set.metadata.name });
  }
  for (const { metadata, spec } of sets) useAll(STATEFUL_SETS.kind, metadata, spec.template.spec);
  for (const { metadata, spec } of cronJobs) useAll(CRON_JOBS.kind, metadata, spec.jobTemplate.spec?.template.spec);
  for (const pod of pods.filter((one) => !isOfMove(one))) {
    for (const id of claimsOfPod(pod)) {
      use(id, workloadOf(pod, cronJobs));
      claims.get(id)?.pods.push(pod);
    }
  }
  return { storage, claims, templates, moves: openMoves(storage, pods) };
}

function templatesOf(sets: readonly StatefulSet[], claims: readonly [string, Claim][]): Template[] {
  const byStem = new Map<string, Claim[]>();
  for (const [id, claim] of claims) {
    const stem = id.replace(/-\d+$/, "");
    byStem.get(stem)?.push(claim) ?? byStem.set(stem, [claim]);
  }
  return sets.flatMap((set) =>
    (set.spec.volumeClaimTemplates ?? []).map((template) => {
      const { name, namespace } = set.metadata;
      const alike = byStem.get(idOf({ name: `${template.metadata.name}-${name}`, namespace })) ?? [];
      return { set, template, claims: alike.filter((claim) => isClaimOf(name, template.metadata.name, claim)) };
    }),
  );
}

/** The read-only role lists no ReplicaSets, so a Deployment is known by the names that it gives them. */
function workloadOf(pod: Pod, cronJobs: readonly CronJob[]): User {
  const { name, namespace, labels } = pod.metadata;
  const owner = controllerOf(pod);
  if (!owner || owner.kind === "Node") return { kind: PODS.kind, name };
  const stem = owner.name.replace(/-[^-]+$/, "");
  if (owner.kind === "ReplicaSet" && owner.name === `${stem}-${labels?.["pod-template-hash"]}`)
    return { kind: "Deployment", name: stem };
  const isScheduled =
    owner.kind === "Job" &&
    /-\d+$/.test(owner.name) &&
    cronJobs.some(({ metadata }) => metadata.name === stem && metadata.namespace === namespace);
  return isScheduled ? { kind: CRON_JOBS.kind, name: stem } : owner;
}

// The workloads that ask for volumes of a size, and the claims that they have.

import { idOf } from "../../core/common-fields";
import { controllerOf, type Metadata } from "../../core/objects";
import { stackOn } from "../../core/ownership";
import type { Claim, SpecObject } from "../../kube/objects";
import { getAt } from "../../util/path";
import type { ClusterState } from "./cluster-state";

export interface Workload {
  kind: string;
  metadata: Metadata;
  /** What sort of lockserver it is, if it is one. */
  role?: string;
  asked: string;
  claims: Claim[];
  /** The claim template, for a StatefulSet that is not a lockserver of this package. */
  template?: Claim;
  /** What makes the claims grow, once their class allows it. Without this, they have to be patched by hand. */
  grows?: string;
}

const PULUMI_GROWS = 'Run "pulumi up --refresh", which grows them.';

export function existingClaims(names: readonly string[], { namespace }: Metadata, state: ClusterState): Claim[] {
  return names.flatMap((name) => state.claims.get(idOf({ name, namespace })) ?? []);
}

export function isOurStatefulSet({ metadata }: { metadata: Metadata }): boolean {
  return metadata.labels?.["app.kubernetes.io/managed-by"] === "pulumi-kube-storage";
}

export function statefulSetWorkloads(state: ClusterState): Workload[] {
  // An EtcdCluster's StatefulSet keeps the size that it was made with, so the EtcdCluster is the one to ask.
  return state.statefulSets
    .filter(({ metadata }) => controllerOf({ metadata })?.kind !== "EtcdCluster")
    .flatMap(({ metadata, spec }) =>
      (spec.volumeClaimTemplates ?? []).map((template) => {
        const first = Number(getAt(spec, "ordinals.start") ?? 0);
        const stem = `${template.metadata.name}-${metadata.name}`;
        const claims = numberedClaims(stem, first, spec.replicas ?? 1, metadata, state);
        const asked = template.spec.resources?.requests?.storage ?? "0";
        const ours = { role: "EtcdLockserver", grows: PULUMI_GROWS };
        return {
          kind: "StatefulSet",
          metadata,
          asked,
          claims,
          ...(isOurStatefulSet({ metadata }) ? ours : { template }),
        };
      }),
    );
}

export function etcdClusterWorkloads(state: ClusterState): Workload[] {
  return state.etcdClusters.flatMap(({ metadata, spec }: SpecObject) => {
    const asked = getAt(spec, "storageSpec.volumeSizeRequest");
    if (asked === undefined || getAt(spec, "storageSpec.accessModes") === "ReadWriteMany") return [];
    const claims = numberedClaims(`etcd-data-${metadata.name}`, 0, Number(spec?.size), metadata, state);
    const grows = stackOn({ metadata }) ? PULUMI_GROWS : undefined;
    return [{ kind: "EtcdCluster", metadata, role: "etcd-io operator", asked: String(asked), claims, grows }];
  });
}

function numberedClaims(stem: string, first: number, amount: number, owner: Metadata, state: ClusterState): Claim[] {
  // A workload may ask for any number of replicas, but cannot have more claims than there are.
  const names = Array.from({ length: Math.min(amount, state.claims.size + 10) }, (_, i) => `${stem}-${first + i}`);
  return existingClaims(names, owner, state);
}

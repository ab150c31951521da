// The Vitess operator's lockservers. A VitessCluster has a global one, and one for each cell that asks.

import { createHash } from "node:crypto";
import { idOf } from "../../core/common-fields";
import { controllerOf, type Metadata } from "../../core/objects";
import type { SpecObject } from "../../kube/objects";
import { type Json, member } from "../../util/json";
import { getAt } from "../../util/path";
import { bytesOf } from "../../util/quantity";
import { listed, quoted } from "../../util/wording";
import type { ClusterState } from "./cluster-state";
import { about, type Finding } from "./finding";
import { existingClaims, type Workload } from "./workloads";

const DEFAULT_SIZE = "1Gi";
const SIZE = "dataVolumeClaimTemplate.resources.requests.storage";

/** Where a lockserver's size is set. */
interface Source {
  metadata: Metadata;
  /** The VitessCluster, unless the lockserver stands alone. */
  cluster?: string;
  cell?: string;
  size: Json | undefined;
}

export interface VitessWorkload extends Workload {
  source: Source;
}

export function vitessWorkloads(state: ClusterState): VitessWorkload[] {
  const place = ({ metadata, cluster, cell }: Source): string =>
    JSON.stringify(cluster ? [metadata.namespace, cluster, cell] : idOf(metadata));
  const sources = new Map(state.vitessClusters.flatMap(declaredBy).map((source) => [place(source), source]));
  for (const live of state.vitessLockservers.map(sourceOf)) {
    sources.set(place(live), { ...(sources.get(place(live)) ?? live), metadata: live.metadata });
  }
  return [...sources.values()].map((source) => {
    const { metadata, cluster, cell, size } = source;
    const names = [1, 2, 3].map((index) => `${metadata.name}-${index}`);
    const held = cell ? " A change to a cell waits until its VitessCell is released." : "";
    return {
      kind: "EtcdLockserver",
      metadata,
      role: cluster ? `${roleOf(source)} of the VitessCluster ${quoted(cluster)}` : "Vitess operator",
      asked: String(size ?? DEFAULT_SIZE),
      claims: existingClaims(names, metadata, state),
      grows: `The operator grows them, and reports a refusal only in an UpdateFailed event on the lockserver.${held}`,
      source,
    };
  });
}

function roleOf({ cell }: Source): string {
  return cell ? `cell ${quoted(cell)}` : "global";
}

function declaredBy({ metadata: { name: cluster, namespace }, spec }: SpecObject): Source[] {
  const source = (etcd: Json | undefined, cell?: string): Source => {
    const parts = [cluster, ...(cell ? [cell] : []), "etcd"];
    const hash = createHash("md5")
      .update(`${parts.join("\0")}\0`)
      .digest("hex")
      .slice(0, 8);
    return { metadata: { name: [...parts, hash].join("-"), namespace }, cluster, cell, size: getAt(etcd, SIZE) };
  };
  const global = getAt(spec, "globalLockserver.etcd");
  const hasGlobal = global !== undefined || getAt(spec, "globalLockserver.external") === undefined;
  const cells = (Array.isArray(spec?.cells) ? spec.cells : []).filter((cell) => getAt(cell, "lockserver.etcd"));
  return [
    ...(hasGlobal ? [source(global)] : []),
    ...cells.map((cell) => source(getAt(cell, "lockserver.etcd"), String(member(cell, "name")))),
  ];
}

function sourceOf({ metadata, spec }: SpecObject): Source {
  const owner = controllerOf({ metadata });
  const size = getAt(spec, SIZE);
  if (owner?.kind !== "VitessCluster" && owner?.kind !== "VitessCell") return { metadata, size };
  const { "planetscale.com/cluster": cluster = owner.name, "planetscale.com/cell": cell } = metadata.labels ?? {};
  // The parent fills in its defaults, so here the default cannot be told from a choice.
  const chosen = bytesOf(size) === bytesOf(DEFAULT_SIZE) ? undefined : size;
  return { metadata, cluster, cell: owner.kind === "VitessCell" ? (cell ?? owner.name) : undefined, size: chosen };
}

export function defaultSizeFindings(workloads: readonly VitessWorkload[]): Finding[] {
  return workloads
    .filter(({ source }) => source.size === undefined)
    .map(({ metadata, role, claims, source }) => {
      const { cluster, cell } = source;
      const sized = workloads
        .filter((other) => cluster && other.source.cluster === cluster && other.source.size !== undefined)
        .filter((other) => other.metadata.namespace === metadata.namespace)
        .map((other) => `${other.asked} on the ${roleOf(other.source)} lockserver`);
      const elsewhere = sized.length > 0 ? ` The ${listed(sized)} does not apply to it.` : "";
      const names = claims.length > 0 ? ` Its claims are ${listed(claims.map((c) => quoted(c.metadata.name)))}.` : "";
      const parent = cell ? `cells[name=${cell}].lockserver.etcd.` : "globalLockserver.etcd.";
      const place = cluster ? `spec.${parent}${SIZE} in the VitessCluster ${quoted(cluster)}` : `spec.${SIZE}`;
      return about("EtcdLockserver", metadata, {
        severity: "warning",
        code: "default-volume-size",
        problem: `This lockserver (${role}) is left at the ${DEFAULT_SIZE} default, while its etcd may grow to 8Gi.${elsewhere}${names}`,
        fix: `Set ${place}. Existing claims grow only if their class has allowVolumeExpansion.`,
      });
    });
}

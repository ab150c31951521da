// What the shared functions need to know about a way to run etcd.

import type { FieldTable, Values } from "../../core/field";
import type { ApiType, KubeObject } from "../../core/objects";
import type { SpecObject } from "../../kube/objects";
import type { StringMap } from "../../util/json";
import type { ClaimPaths } from "../../volumes/claims";

/** A Service, the disruption budget or the network policy. */
export interface Companion {
  /** The argument that says whether it is wanted. */
  toggle: string;
  type: ApiType<SpecObject>;
  name: string;
  live?: SpecObject;
}

/** The names of a resource's objects, which follow from its values. */
export interface Layout {
  members: { pod: string; claim?: string }[];
  /** The labels on every pod and claim. */
  labels: StringMap;
  companions: Omit<Companion, "live">[];
  /** A claim that all members share. It is the user's, and is never grown or deleted. */
  sharedClaim?: string;
  /** The claim of the temporary second member, through which a single member moves to a new volume. */
  temporaryClaim?: string;
  /** The etcd has further members in other Kubernetes clusters. */
  hasRemoteMembers?: boolean;
}

export interface EtcdKind<Primary extends KubeObject = KubeObject> {
  table: FieldTable;
  primaryType: ApiType<Primary>;
  claimPaths: ClaimPaths;
  layout(values: Values): Layout;
  /** Whether the resource can put a member on a new claim, for a move or a repair. */
  replacesClaims: boolean;
  /** How to bring back a member that lost its volume. */
  runbook: string;
  /** What to do about settings that etcd rejects, where an update cannot change them. */
  mendSettings?: string;
}

export function claimNamesOf(kind: Pick<EtcdKind, "layout">, values: Values): string[] {
  return kind.layout(values).members.flatMap(({ claim }) => claim ?? []);
}

import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../core/objects";
import type { Claim, ClaimSpec, Pod, Volume } from "../../kube/objects";
import { askedSpec } from "../../volumes/claims";
import type { OpenChange } from "../../volumes/driver";
import type { EtcdView } from "../client/calls";
import type { Login } from "../client/login";
import type { Companion, EtcdKind, Layout } from "./kind";

export interface Member {
  name: string;
  /** A member without a claim keeps no data of its own. */
  claimName?: string;
  pod?: Pod;
  claim?: Claim;
  /** Somebody has removed a label from the pod, so its controller and its Services no longer select it. */
  lostLabels?: boolean;
  /** Why its etcd last exited, fit to be printed. The pod has the text as it is, for telling what it means. */
  lastWords?: string;
}

/** One observation of what every etcd has. */
export interface Live<Primary extends KubeObject = KubeObject> {
  kind: EtcdKind;
  /** When it was taken, in epoch milliseconds. */
  at: number;
  primary?: Primary;
  /** If the resource manages etcd's membership, these are the current members and not the wanted ones. */
  members: Member[];
  /** The members' claims. */
  claims: Claim[];
  /** Claims and pods that carry the labels but belong to no member. */
  surplusClaims: Claim[];
  surplusPods: Pod[];
  /** The claims for its snapshots that it has made, and those that it uses but another lockserver has made. */
  snapshotClaims: { own: Claim[]; borrowed: Claim[] };
  /** The PersistentVolumes of all these claims. */
  disks: Volume[];
  companions: Companion[];
  /** Undefined unless this is a refresh whose credentials may list them. */
  nodes?: KubeObject[];
  /** How to call etcd as root, for a resource that can. */
  login?: Login;
  /** What etcd reports about itself. Undefined if it was not asked, or if read-only credentials may not ask. */
  etcd?: EtcdView;
}

export type PrimaryOf<L extends Live> = NonNullable<L["primary"]>;

/** How far the controllers have got with the wanted settings. */
export interface Status {
  /** What a controller must do before the pods' status is meaningful. It completes the phrase "waiting for". */
  waitingFor?: string;
  /** The operation fails early if `waitingFor` stays the same for this long. */
  patienceMs?: number;
  /** Pods that do not run the wanted settings. */
  outdated?: Pod[];
  /** Pods that are about to go, however Ready they look. */
  leaving?: Pod[];
  /** The controller makes a pod only once all earlier ones are there. */
  isOrdered?: boolean;
  /** What the driver has yet to do to other volumes than the members'. */
  otherVolumes?: OpenChange[];
}

export function askedClaim({ values }: Goal, { kind }: Live): ClaimSpec {
  return askedSpec(kind.claimPaths, values);
}

/** What a plan expects once the data is discarded. It leaves the Services in, because one that is not ours will stay. */
export function afterDiscard<L extends Live>(live: L, slots: Layout["members"]): L {
  const members = slots.map(({ pod, claim }) => ({ name: pod, claimName: claim }));
  return { ...live, primary: undefined, etcd: undefined, members, claims: [], surplusClaims: [], surplusPods: [] };
}

export function ownedObjects({ primary, claims }: Live): KubeObject[] {
  return primary ? [primary, ...claims] : claims;
}

export function podsOf(live: Live): Pod[] {
  return live.members.flatMap(({ pod }) => pod ?? []);
}

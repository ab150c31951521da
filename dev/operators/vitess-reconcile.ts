// What the Vitess operator (v2.17) decides for an EtcdLockserver. The stand-in and the tests' model carry it out.
import { bytesOf, requestOf } from "../csi/claims";
import type { Kinds } from "../kube";
import { controllerReference } from "./controller";
import {
  budgetFor,
  claimFor,
  contains,
  INDEXES,
  isUpToDate,
  LOCKSERVER_LABEL,
  type Lockserver,
  labelsOf,
  pendingDiff,
  podFor,
  serviceFor,
} from "./vitess-objects";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const RELEASED = "rollout.planetscale.com/released";

export type ChildKind = "Service" | "PersistentVolumeClaim" | "Pod" | "PodDisruptionBudget";
export type ChildObject = Kinds[ChildKind];

export interface Child {
  kind: ChildKind;
  name: string;
  /** Without it, the child belongs to a member that runs elsewhere. */
  wanted?: ChildObject;
  index?: number;
}

/** A `failure` is the reason and the start of the message of the event that a refused write leaves. */
export type Step =
  | { verb: "create" | "replace"; object: ChildObject; failure: [string, string] }
  | { verb: "delete" }
  | { verb: "warn"; reason: string; message: string };

/** In the operator's order. What is switched off is no longer looked at, and stays. */
export function childrenOf(lockserver: Lockserver): Child[] {
  const { metadata, spec } = lockserver;
  const child = (kind: ChildKind, wanted: ChildObject): Child => ({ kind, name: `${wanted.metadata?.name}`, wanted });
  const local = INDEXES.filter((index) => (spec.localMemberIndex ?? index) === index);
  return [
    ...(spec.createClientService === false ? [] : [child("Service", serviceFor(lockserver, "client"))]),
    ...(spec.createPeerService === false ? [] : [child("Service", serviceFor(lockserver, "peer"))]),
    ...local.map((index) => child("PersistentVolumeClaim", claimFor(lockserver, index))),
    ...local.map((index) => ({ ...child("Pod", podFor(lockserver, index)), index })),
    ...INDEXES.filter((index) => !local.includes(index)).flatMap((index) =>
      (["PersistentVolumeClaim", "Pod"] as const).map((kind) => ({ kind, name: `${metadata.name}-${index}` })),
    ),
    ...(spec.createPDB === false ? [] : [child("PodDisruptionBudget", budgetFor(lockserver))]),
  ];
}

/** Creates the child, or takes it (back) into ownership and edits it. */
export function stepFor(lockserver: Lockserver, child: Child, live?: ChildObject): Step | undefined {
  const { kind, name, wanted } = child;
  if (!wanted) return live && { verb: "delete" };
  const owner = controllerReference("EtcdLockserver", lockserver);
  if (!live) {
    const metadata = { ...wanted.metadata, namespace: lockserver.metadata.namespace, ownerReferences: [owner] };
    const object = { ...wanted, metadata };
    return { verb: "create", object, failure: ["CreateFailed", `failed to create ${kind} ${name}`] };
  }
  if (live.metadata?.labels?.[LOCKSERVER_LABEL] !== lockserver.metadata.name) {
    const message = `${kind} ${name} already exists, but does not have matching labels`;
    return { verb: "warn", reason: "NameCollision", message };
  }
  if (live.metadata.deletionTimestamp) return undefined;

  const text = JSON.stringify(live);
  const object = JSON.parse(text);
  if (kind === "PersistentVolumeClaim") editClaim(object, wanted as Kinds[typeof kind]);
  else if (kind !== "Pod") addMetadata(object, wanted);
  else if (!editPod(object, wanted as Kinds[typeof kind], labelsOf(lockserver, child.index))) return { verb: "delete" };
  if (kind === "Service") editService(object, wanted as Kinds[typeof kind]);
  const owners = live.metadata.ownerReferences ?? [];
  if (!contains(owners, [owner])) {
    const others = owners.filter((other) => other.kind !== owner.kind || other.name !== owner.name);
    object.metadata.ownerReferences = [...others, owner];
  }
  if (JSON.stringify(object) === text) return undefined;
  return { verb: "replace", object, failure: ["UpdateFailed", `failed to update ${kind} ${name}`] };
}

/** From the pod of each local member, if it has one. The generation advances whatever has failed. */
export function statusOf({ metadata }: Lockserver, pods: (ChildObject | undefined)[]): object {
  const ready = pods.filter((pod) => contains(pod?.status?.conditions, [{ type: "Ready", status: "True" }]));
  return { observedGeneration: metadata.generation, available: ready.length > pods.length / 2 ? "True" : "False" };
}

/** Labels and annotations are added, and never removed. */
function addMetadata({ metadata = {} }: ChildObject, wanted: ChildObject): void {
  for (const map of ["labels", "annotations"] as const) {
    if (wanted.metadata?.[map]) metadata[map] = { ...metadata[map], ...wanted.metadata[map] };
  }
}

function editService(service: Kinds["Service"], wanted: Kinds["Service"]): void {
  const { selector, ports } = wanted.spec ?? {};
  const isSame = contains(service.spec, { selector, ports }) && contains(selector, service.spec?.selector);
  if (!isSame) service.spec = { ...service.spec, selector, ports };
}

/** Of the template, only a larger size reaches a claim that exists. */
function editClaim(claim: Kinds["PersistentVolumeClaim"], wanted: Kinds["PersistentVolumeClaim"]): void {
  const storage = String(requestOf(wanted));
  Object.assign(claim.metadata?.labels ?? {}, wanted.metadata?.labels);
  if (bytesOf(storage) > bytesOf(requestOf(claim))) Object.assign(claim.spec?.resources?.requests ?? {}, { storage });
}

/** Says whether the pod stays. A change waits until somebody releases it, and then it goes whatever the quorum. */
function editPod(pod: Kinds["Pod"], wanted: Kinds["Pod"], ownLabels: object): boolean {
  const { labels = {}, annotations = {} } = pod.metadata ?? {};
  Object.assign(labels, ownLabels);
  if (isUpToDate(pod, wanted)) for (const key of [SCHEDULED, RELEASED]) delete annotations[key];
  else if (RELEASED in annotations) return false;
  else annotations[SCHEDULED] = pendingDiff(pod, wanted);
  return true;
}

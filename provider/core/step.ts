// What the loop can be told to do, as plain data.

import { applyMergePatch, equal, type JsonObject, mergePatch, type StringMap } from "../util/json";
import { listed } from "../util/wording";
import type { CertificateOrder } from "../util/x509";
import type { Goal } from "./goal";
import type { ApiType, KubeObject } from "./objects";
import type { Finding } from "./plan";
import type { PodCall } from "./reader";

/** One write. With `live`, it is conditional on the object still being as it was read. */
export type Write = {
  type: ApiType;
  /** Whether this write puts the wanted values on the primary object. */
  isPrimary?: boolean;
  /** What to tell the user to do if the server refuses the write, or if a clean-up cannot make it. */
  advice?: string;
  /** For how long to retry a refusal by admission control, which may come from a stale cache. */
  retryMs?: number;
  /** Names a write that is attempted once and is allowed to fail. `hasTried` then finds it. */
  once?: string;
  /** The label of an object that it has to keep up with. Each change to that one calls for another such write. */
  follows?: string;
  /** The object is a Secret, which gets a new key and this certificate when the write is sent. */
  certificate?: CertificateOrder;
} & (
  | { verb: "create"; object: KubeObject }
  | { verb: "patch"; live: KubeObject; patch: JsonObject; subresource?: "status" }
  | { verb: "delete"; live: KubeObject; orphan?: boolean }
  /** Deletes and creates under one name, and puts the original back if the create fails. */
  | { verb: "swap"; live: KubeObject; object: KubeObject }
  /** Deletes a pod, if its disruption budget allows that. */
  | { verb: "evict"; live: KubeObject }
  /** Writes a line to a container's standard input. A failure is treated as that of a `post`. */
  | { verb: "tell"; live: KubeObject; container: string; line: string }
  /** Posts JSON to a port of a pod. If that fails, the loop asks for the next step again until its time is up. */
  | ({ verb: "post"; live: KubeObject } & PodCall)
);

/** A write that the server is only to validate and admit. */
export type DryRun = Write & {
  /** For a narrow question: which of the server's refusals count. By default, all do. */
  failsOn?: "allButQuota" | "nothing";
  /** A part of a created object that admission must leave as it is, and the refusal if it does not. */
  keeps?: { path: string; otherwise: string };
};

/** The loop acts on a step that has a hold only once it has been given the same `state` for that long. */
export interface Hold {
  milliseconds: number;
  state: string;
}

export type Next = { status?: string; hold?: Hold } & (
  | { action: "write"; write: Write }
  /** With `patienceMs`, the loop gives up early if the status stays the same for that long. */
  | {
      action: "wait";
      status: string;
      patienceMs?: number;
      /** Figures that are shown after the status. A change in them does not begin a new wait. */
      figures?: string;
    }
  | { action: "fail"; reason: string }
  /** `removes` holds the records of this operation's progress, which every earlier step may still need. */
  | { action: "done"; findings?: Finding[]; removes?: Write[] }
);

/** One part of an operation. It gives its next step, or nothing once the live objects show that it is done. */
export type Phase<Live, OwnPlan> = (goal: Goal, live: Live, plan: OwnPlan) => Next | undefined;

/** The step of the first phase that has one. An earlier phase runs again whenever it has work again. */
export function inOrder<Live, OwnPlan>(...phases: Phase<Live, OwnPlan>[]): Phase<Live, OwnPlan> {
  return (goal, live, plan) =>
    phases.reduce<Next | undefined>((step, phase) => step ?? phase(goal, live, plan), undefined);
}

/** The first of the writes as a step, if there is one. */
export function firstOf(writes: readonly Write[]): Next | undefined {
  const [write] = writes;
  return write && { action: "write", write };
}

export function wait(status: string, patienceMs?: number): Next {
  return { action: "wait", status, patienceMs };
}

export function fail(reason: string): Next {
  return { action: "fail", reason };
}

/** A merge patch, or no write if the patch changes nothing. */
export function patching(type: ApiType, live: KubeObject, patch: JsonObject): Write[] {
  const isEmpty = equal({ metadata: {}, spec: {}, ...patch }, { metadata: {}, spec: {} });
  return isEmpty ? [] : [{ verb: "patch", type, live, patch }];
}

/** The patch that gives an object exactly these labels or annotations. */
export function metadataPatch(live: KubeObject, wanted: { labels?: StringMap; annotations?: StringMap }): JsonObject {
  const present = { labels: live.metadata.labels ?? {}, annotations: live.metadata.annotations ?? {} };
  return { metadata: mergePatch(present, { ...present, ...wanted }) };
}

/** Sets these annotations and removes those that are null. There is no write if the object is like that already. */
export function annotating(type: ApiType, live: KubeObject, changes: Record<string, string | null>): Write[] {
  const annotations = applyMergePatch(live.metadata.annotations ?? {}, changes) as StringMap;
  return patching(type, live, metadataPatch(live, { annotations }));
}

/** A delete, or no write if the object is already on its way out. */
export function deleting(type: ApiType, live: KubeObject, orphan?: boolean): Write[] {
  return live.metadata.deletionTimestamp ? [] : [{ verb: "delete", type, live, orphan }];
}

export function waitUntilGone({ kind }: ApiType, { metadata }: KubeObject): Next {
  const finalizers = listed(metadata.finalizers ?? []);
  return wait(
    `the ${kind} ${metadata.name} is being deleted${finalizers && `, and waits for the finalizer ${finalizers}`}`,
  );
}

/** The first of the writes, with a status to show meanwhile. */
export function doing(status: string, writes: readonly Write[]): Next | undefined {
  const step = firstOf(writes);
  return step && { ...step, status };
}

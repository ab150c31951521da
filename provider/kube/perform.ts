// Carries out the writes that a plan asks for.

import { labelOf } from "../core/common-fields";
import { Refusal } from "../core/fault";
import type { KubeObject } from "../core/objects";
import { tokenOn } from "../core/ownership";
import type { DryRun, Write } from "../core/step";
import { applyMergePatch, equal, type JsonObject } from "../util/json";
import { getAt } from "../util/path";
import { issue } from "../util/x509";
import type { Api } from "./api";
import { ApiError, isConflict, QuotaExceeded } from "./errors";
import { type Claim, VOLUMES } from "./objects";
import { awaitRelease, putBack } from "./protection";

/** Gives the object as the server has stored it, where there is one. */
export async function perform(api: Api, planned: Write): Promise<KubeObject | undefined> {
  const write = await withCertificate(planned);
  switch (write.verb) {
    case "create":
      return api.create(write.type, write.object);
    case "patch":
      return api.patch(write.type, write.live, write.patch, { subresource: write.subresource });
    case "swap":
      return swap(api, write);
    case "post": {
      const { live, port, path, body, tls, grpc, timeoutMs } = write;
      await api.postToPod(live, { port, path, body, tls, grpc, timeoutMs });
      return undefined;
    }
    case "evict":
      await api.evict(write.live);
      return undefined;
    case "tell":
      await api.tell(write.live, write.container, write.line);
      return undefined;
    case "delete":
      await api.delete(write.type, write.live, { orphan: write.orphan });
      await awaitRelease(api, write.type, write.live);
      return undefined;
  }
}

/** Has the server validate and admit a write. Gives the object as it would be stored, where the server says. */
export async function dryRun(api: Api, planned: DryRun): Promise<KubeObject | undefined> {
  const write = await withCertificate(planned);
  const { type, keeps, failsOn } = planned;
  const options = { dryRun: true };
  try {
    // If the name is taken, a conflict shows that the object has passed validation and admission.
    const created = "object" in write ? await api.create(type, write.object, options).catch(ignoreConflict) : undefined;
    if (created && keeps && "object" in write && !equal(getAt(created, keeps.path), getAt(write.object, keeps.path)))
      throw new Refusal(keeps.otherwise);
    if (write.verb === "create") return created;
    // Drop the version precondition, so that a controller's status update cannot fail the dry run.
    const live = { ...write.live, metadata: { ...write.live.metadata, resourceVersion: undefined } };
    if (write.verb === "patch")
      return await api.patch(type, live, write.patch, { ...options, subresource: write.subresource });
    if (write.verb === "delete" || write.verb === "swap") await api.delete(type, live, options);
    return undefined;
  } catch (error) {
    if (failsOn && error instanceof (failsOn === "nothing" ? ApiError : QuotaExceeded)) return undefined;
    if (write.verb === "swap" && error instanceof Refusal) {
      error.message += ` The original ${labelOf(type, write.live.metadata)} is untouched.`;
    }
    return ignoreConflict(error);
  }
}

/** Whether Kubernetes deletes a volume along with this object. */
export async function takesVolume(api: Api, object: KubeObject): Promise<boolean> {
  const { spec, status } = object as Claim;
  const volume = status?.phase === "Bound" && spec.volumeName && (await api.get(VOLUMES, { name: spec.volumeName }));
  return volume ? volume.spec.persistentVolumeReclaimPolicy !== "Retain" : false;
}

/** Private keys are generated only here, so that the plan stays pure and never holds a new key. */
async function withCertificate(write: Write): Promise<Write> {
  if (!write.certificate) return write;
  const { cert, key } = await issue(write.certificate);
  const data = { "tls.crt": btoa(cert), "tls.key": btoa(key) };
  if (write.verb === "patch")
    return { ...write, patch: { ...write.patch, data: { ...(write.patch.data as JsonObject), ...data } } };
  return write.verb === "create" ? { ...write, object: applyMergePatch(write.object, { data }) as KubeObject } : write;
}

function ignoreConflict(error: unknown): undefined {
  if (isConflict(error)) return undefined;
  throw error;
}

async function swap(api: Api, { type, live, object }: Extract<Write, { verb: "swap" }>): Promise<KubeObject> {
  await api.delete(type, live);
  await awaitRelease(api, type, live);
  try {
    return await api.create(type, object);
  } catch (error) {
    // The answer may have been lost after the create landed.
    const present = await api.get(type, live.metadata).catch(() => undefined);
    if (present && tokenOn(present) === tokenOn(object)) return present;
    if (present) throw error;
    throw await putBack(api, type, live, error);
  }
}

// The model's objects, and the verbs on them. A stored object is never changed, so a list of them is a snapshot.
import { apiVersionOf, type Kind } from "../../dev/kube";
import { admit, applyDefaults, notFound, Status } from "./admission";
import { copy, isEqual, merge } from "./json";
import { recordManager } from "./managers";

export interface DeleteOptions {
  preconditions?: { uid?: string; resourceVersion?: string };
  propagationPolicy?: string;
  dryRun?: string[];
}

export interface WriteOptions {
  dryRun?: boolean;
  manager?: string;
}

/** `dev/kube` does not know every kind that the model serves. */
export const versionOf = (kind: string) => (kind === "ControllerRevision" ? "apps/v1" : apiVersionOf(kind as Kind));

const keyOf = (name: string, namespace = "") => `${namespace}/${name}`;

export class ApiServer {
  /** Counts the writes, so that idle controllers cost nothing. */
  revision = 0;
  /** Whether StatefulSets and claims get `managedFields`, which only the resources for others' volumes read. */
  tracksManagers = false;
  now = Date.UTC(2030, 0, 1);
  onChange: (object: any, isGone: boolean) => void = () => {};
  private readonly kinds = new Map<string, Map<string, any>>();

  constructor(private readonly uidPrefix: string) {}

  get timestamp() {
    return new Date(this.now).toISOString().replace(/\.\d+/, "");
  }

  find(kind: string, name: string, namespace?: string) {
    return this.kinds.get(kind)?.get(keyOf(name, namespace));
  }

  get(kind: string, name: string, namespace?: string) {
    const object = this.find(kind, name, namespace);
    if (object) return object;
    const { code, reason, message } = notFound(kind, name);
    throw new Status(code, reason, message, name);
  }

  list(kind: string, namespace?: string): any[] {
    const objects = [...(this.kinds.get(kind)?.values() ?? [])];
    return namespace ? objects.filter(({ metadata }) => metadata.namespace === namespace) : objects;
  }

  all(): any[] {
    return [...this.kinds.values()].flatMap((objects) => [...objects.values()]);
  }

  create(kind: string, given: any, { dryRun, manager }: WriteOptions = {}) {
    const object = { ...copy(given), apiVersion: versionOf(kind), kind };
    const { name, namespace, resourceVersion } = object.metadata;
    if (namespace) this.get("Namespace", namespace);
    if (resourceVersion)
      throw new Status(400, "BadRequest", "resourceVersion should not be set on objects to be created");
    const uid = `${this.uidPrefix}-${this.revision + 1}`;
    Object.assign(object.metadata, { uid, creationTimestamp: this.timestamp, generation: object.spec && 1 });
    if (kind !== "ResourceQuota") delete object.status;
    applyDefaults(object);
    admit(this, object);
    this.track(manager, object);
    if (this.find(kind, name, namespace))
      throw new Status(409, "AlreadyExists", `${kind} "${name}" already exists`, name);
    return dryRun ? object : this.store(object);
  }

  patch(kind: string, name: string, namespace: string | undefined, patch: any, options?: WriteOptions) {
    const old = this.get(kind, name, namespace);
    requireUnchanged(old, patch.metadata);
    return this.rewrite(old, merge(old, patch), options);
  }

  replace(kind: string, given: any) {
    const old = this.get(kind, given.metadata.name, given.metadata.namespace);
    requireUnchanged(old, given.metadata);
    return this.rewrite(old, given);
  }

  private rewrite(old: any, given: any, { dryRun, manager }: WriteOptions = {}) {
    const object = copy({ ...given, status: old.status });
    applyDefaults(object);
    admit(this, object, old);
    if (isEqual(object, old)) return old;
    this.track(manager, object, old);
    if (!isEqual(object.spec, old.spec)) object.metadata.generation++;
    return dryRun ? object : this.store(object);
  }

  patchStatus(kind: string, name: string, namespace: string | undefined, patch: any, { dryRun }: WriteOptions = {}) {
    const old = this.get(kind, name, namespace);
    requireUnchanged(old, patch.metadata);
    return dryRun ? old : this.update(old, { status: patch.status });
  }

  /** A controller's write, which needs no admission. It does nothing if the object already says so. */
  update({ kind, metadata: { name, namespace } }: any, patch: object) {
    const old = this.get(kind, name, namespace);
    const object = merge(old, patch);
    return object === old ? old : this.store(object);
  }

  /** Gives the object while it is still there, held by a finalizer or by its grace period. */
  delete(kind: string, name: string, namespace?: string, options: DeleteOptions = {}) {
    const old = this.get(kind, name, namespace);
    requireUnchanged(old, options.preconditions);
    if (options.dryRun) return undefined;
    const orphans = (options.propagationPolicy ?? (kind === "Job" ? "Orphan" : "Background")) === "Orphan";
    const finalizers = orphans ? [...new Set([...(old.metadata.finalizers ?? []), "orphan"])] : undefined;
    this.update(old, { metadata: { deletionTimestamp: old.metadata.deletionTimestamp ?? this.timestamp, finalizers } });
    return this.find(kind, name, namespace);
  }

  /** Takes an object away at once. */
  remove(object: any) {
    this.revision++;
    this.kinds.get(object.kind)?.delete(keyOf(object.metadata.name, object.metadata.namespace));
    this.onChange(object, true);
  }

  private track(manager = "unknown", object: any, old?: any) {
    if (this.tracksManagers && ["StatefulSet", "PersistentVolumeClaim"].includes(object.kind))
      recordManager(manager, object, old);
  }

  private store(given: any) {
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: String(++this.revision) } };
    const { kind, metadata } = object;
    const isInGrace = kind === "Pod" && metadata.deletionGracePeriodSeconds !== 0;
    if (metadata.deletionTimestamp && !metadata.finalizers?.length && !isInGrace) {
      this.remove(object);
      return object;
    }
    if (!this.kinds.has(kind)) this.kinds.set(kind, new Map());
    this.kinds.get(kind)?.set(keyOf(metadata.name, metadata.namespace), object);
    this.onChange(object, false);
    return object;
  }
}

function requireUnchanged({ kind, metadata }: any, preconditions: DeleteOptions["preconditions"] = {}) {
  const { uid = metadata.uid, resourceVersion = metadata.resourceVersion } = preconditions;
  if (uid === metadata.uid && resourceVersion === metadata.resourceVersion) return;
  const message = `Operation cannot be fulfilled on ${kind} "${metadata.name}": the object has been modified`;
  throw new Status(409, "Conflict", message, metadata.name);
}

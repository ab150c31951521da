// What the API server fills in, and what it refuses.
import { bytesOf, requestOf } from "../../dev/csi/claims";
import type { ApiServer } from "./api-server";
import { isEqual } from "./json";

/** A refusal, as the API server words it. */
export class Status extends Error {
  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    readonly objectName?: string,
  ) {
    super(message);
  }
}

export type Refusal = Pick<Status, "code" | "reason" | "message" | "objectName">;

export function notFound(kind: string, name: string): Refusal {
  return { code: 404, reason: "NotFound", message: `${kind} "${name}" not found`, objectName: name };
}

export const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";
export const VOLUME_PROTECTION = "kubernetes.io/pv-protection";
export const ATTRIBUTES_PROTECTION = "kubernetes.io/vac-protection";

function fill(object: any, defaults: object) {
  if (object) for (const [key, value] of Object.entries(defaults)) object[key] ??= value;
}

function defaultPodSpec(spec: any) {
  fill(spec, {
    dnsPolicy: "ClusterFirst",
    restartPolicy: "Always",
    schedulerName: "default-scheduler",
    securityContext: {},
    terminationGracePeriodSeconds: 30,
  });
  for (const container of [...spec.containers, ...(spec.initContainers ?? [])]) {
    fill(container, {
      imagePullPolicy: "IfNotPresent",
      resources: {},
      terminationMessagePath: "/dev/termination-log",
      terminationMessagePolicy: "File",
    });
    for (const port of container.ports ?? []) fill(port, { protocol: "TCP" });
    for (const variable of container.env ?? []) fill(variable.valueFrom?.fieldRef, { apiVersion: "v1" });
    for (const probe of [container.readinessProbe, container.livenessProbe]) {
      fill(probe, { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 });
      fill(probe?.httpGet, { scheme: "HTTP" });
    }
  }
}

const DEFAULTS: Record<string, (object: any) => void> = {
  StorageClass: (object) => fill(object, { reclaimPolicy: "Delete", volumeBindingMode: "Immediate" }),
  PersistentVolumeClaim(claim) {
    fill(claim.spec, { volumeMode: "Filesystem" });
    if (!claim.status) claim.metadata.finalizers = [CLAIM_PROTECTION];
    fill(claim, { status: { phase: "Pending" } });
  },
  PersistentVolume(volume) {
    fill(volume.spec, { persistentVolumeReclaimPolicy: "Retain", volumeMode: "Filesystem" });
    if (!volume.status) volume.metadata.finalizers = [VOLUME_PROTECTION];
    fill(volume, { status: { phase: "Available" } });
  },
  Service({ spec }) {
    fill(spec, { type: "ClusterIP", sessionAffinity: "None", clusterIP: "10.0.0.1", ipFamilies: ["IPv4"] });
    fill(spec, { clusterIPs: [spec.clusterIP] });
    for (const port of spec.ports ?? []) fill(port, { protocol: "TCP", targetPort: port.port });
    if (!spec.publishNotReadyAddresses) delete spec.publishNotReadyAddresses;
  },
  Pod(pod) {
    defaultPodSpec(pod.spec);
    fill(pod, { status: { phase: "Pending" } });
  },
  Job: ({ spec }) => defaultPodSpec(spec.template.spec),
  CronJob: ({ spec }) => defaultPodSpec(spec.jobTemplate.spec.template.spec),
  StatefulSet(statefulSet) {
    const { spec } = statefulSet;
    fill(spec, {
      replicas: 1,
      podManagementPolicy: "OrderedReady",
      revisionHistoryLimit: 10,
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } },
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain", whenScaled: "Retain" },
    });
    defaultPodSpec(spec.template.spec);
    for (const template of spec.volumeClaimTemplates ?? []) {
      fill(template, { apiVersion: "v1", kind: "PersistentVolumeClaim", status: { phase: "Pending" } });
      fill(template.spec, { volumeMode: "Filesystem" });
    }
    fill(statefulSet, { status: { replicas: 0, availableReplicas: 0 } });
  },
};

export function applyDefaults(object: any) {
  for (const metadata of [object.metadata, object.spec?.template?.metadata ?? {}]) {
    for (const key of ["labels", "annotations", "ownerReferences", "finalizers"]) {
      if (metadata[key] && Object.keys(metadata[key]).length === 0) delete metadata[key];
    }
  }
  DEFAULTS[object.kind]?.(object);
}

/** The part of each kind that no update may change. */
const IMMUTABLE: Record<string, (object: any) => unknown> = {
  StorageClass: (object) => [
    object.provisioner,
    object.parameters ?? {},
    object.reclaimPolicy,
    object.volumeBindingMode,
  ],
  VolumeAttributesClass: (object) => [object.driverName, object.parameters],
  StatefulSet: ({ spec }) => [spec.selector, spec.serviceName, spec.podManagementPolicy, spec.volumeClaimTemplates],
  Service: ({ spec }) => spec.clusterIP,
  Pod: ({ spec }) => spec,
  Job: ({ spec }) => spec.template,
  PersistentVolumeClaim: ({ spec, status }) =>
    status.phase === "Bound"
      ? { ...spec, resources: spec.resources.limits, volumeAttributesClassName: undefined }
      : spec,
};

const invalid = ({ kind, metadata }: any, why: string) =>
  new Status(422, "Invalid", `${kind} "${metadata.name}" is invalid: ${why}`, metadata.name);
const forbidden = ({ metadata }: any, why: string) =>
  new Status(403, "Forbidden", `persistentvolumeclaims "${metadata.name}" is forbidden: ${why}`, metadata.name);

export function admit(server: ApiServer, object: any, old?: any) {
  const fixed = IMMUTABLE[object.kind];
  if (old && fixed && !isEqual(fixed(object), fixed(old))) {
    throw invalid(object, "spec: Forbidden: this part of it is immutable after creation");
  }
  if (
    old?.metadata.deletionTimestamp &&
    object.metadata.finalizers?.some((one) => !old.metadata.finalizers?.includes(one))
  )
    throw invalid(
      object,
      "metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted",
    );
  if (object.kind === "VolumeAttributesClass" && !old) object.metadata.finalizers = [ATTRIBUTES_PROTECTION];
  if (object.kind === "PersistentVolumeClaim") admitClaim(server, object, old);
}

function admitClaim(server: ApiServer, claim: any, old?: any) {
  const { namespace } = claim.metadata;
  const request = bytesOf(requestOf(claim));
  const growth = request - (old ? bytesOf(requestOf(old)) : 0);
  if (growth < 0 && request <= bytesOf(old.status.capacity?.storage)) {
    throw invalid(claim, "spec.resources.requests.storage: Forbidden: field can not be less than status.capacity");
  }
  if (growth > 0 && old && !server.find("StorageClass", claim.spec.storageClassName)?.allowVolumeExpansion) {
    throw forbidden(
      claim,
      "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize",
    );
  }
  // As in Kubernetes, a range also holds for a write that leaves the size alone.
  for (const { spec } of old?.metadata.deletionTimestamp ? [] : server.list("LimitRange", namespace)) {
    const { storage } = spec.limits[0].max;
    if (request > bytesOf(storage)) {
      throw forbidden(
        claim,
        `maximum storage usage per PersistentVolumeClaim is ${storage}, but request is ${requestOf(claim)}`,
      );
    }
  }
  for (const { metadata, spec } of growth > 0 ? server.list("ResourceQuota", namespace) : []) {
    if (storageUsed(server, namespace) + growth > bytesOf(spec.hard["requests.storage"])) {
      throw forbidden(
        claim,
        `exceeded quota: ${metadata.name}, limited: requests.storage=${spec.hard["requests.storage"]}`,
      );
    }
  }
}

export function storageUsed(server: ApiServer, namespace: string) {
  return server.list("PersistentVolumeClaim", namespace).reduce((sum, claim) => sum + bytesOf(requestOf(claim)), 0);
}

/** Gives the refusal, if there is one. A controller just tries again in its next round. */
export function attempt(write: () => unknown): Status | undefined {
  try {
    write();
    return undefined;
  } catch (error) {
    if (error instanceof Status) return error;
    throw error;
  }
}

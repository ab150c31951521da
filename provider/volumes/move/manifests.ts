// The claims and the pods that a move makes.

import { companionOwner } from "../../core/companion";
import type { Goal } from "../../core/goal";
import type { Metadata } from "../../core/objects";
import { withMarks } from "../../core/ownership";
import type { Claim, ClaimSpec, Container, Pod, PodSpec, PodTemplate } from "../../kube/objects";
import { filterEntries, type StringMap, toJson } from "../../util/json";
import { getAt } from "../../util/path";
import { requestOf, sizeOf, withClass, withSize } from "../claims";
import { ATTRIBUTES_CLASS } from "../fields";
import { RUN_MARK } from "../helper-job";
import { helperPod } from "../helper-pod";
import { CONTAINER, PARTS } from "./live";
import { CLAIM_MARK, MOVE_LABEL, type MoveRecord, moveIdOf } from "./record";
import { COPY_SCRIPT } from "./script";

export const COPY_IMAGE = "instrumentisto/rsync-ssh:alpine3.23-r3";

const SELECTED_NODE = "volume.kubernetes.io/selected-node";
/** What Kubernetes notes on a claim about its volume. */
const BINDING = /^pv\.kubernetes\.io\/(bind-completed|bound-by-controller)$/;
const PROVISIONING =
  /^(volume\.(beta\.)?kubernetes\.io\/(storage-(provisioner|resizer)|selected-node)|pv\.kubernetes\.io\/migrated-to)$/;
/** All that root needs to make an exact copy. The `baseline` Pod Security Standard allows each. */
const ROOT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"];
const NOBODY = 65534;

function metadataOf(goal: Goal, claim: Claim, part: keyof typeof PARTS, annotations?: StringMap): Metadata {
  const id = moveIdOf(claim);
  return {
    name: `${id}-${PARTS[part]}`,
    namespace: claim.metadata.namespace,
    labels: { [MOVE_LABEL]: id },
    annotations: withMarks({ ...annotations, [CLAIM_MARK]: claim.metadata.name }, companionOwner(goal)),
  };
}

export function admitsOnePod({ spec }: Claim): boolean {
  return spec.accessModes?.includes("ReadWriteOncePod") ?? false;
}

/** With a `node`, a class that binds at once makes the volume where that node can reach it. */
export function targetClaim(goal: Goal, claim: Claim, destination: ClaimSpec, node?: string): Claim {
  return {
    metadata: metadataOf(goal, claim, "target", node ? { [SELECTED_NODE]: node } : {}),
    spec: { accessModes: claim.spec.accessModes, ...destination },
  };
}

export function sourceClaim(goal: Goal, claim: Claim): Claim {
  const { accessModes, resources, storageClassName = "", volumeName } = claim.spec;
  return {
    metadata: metadataOf(goal, claim, "source"),
    spec: { accessModes, resources, storageClassName, volumeName, [ATTRIBUTES_CLASS]: claim.spec[ATTRIBUTES_CLASS] },
  };
}

/** The saved claim, on the volume of the `copy` or else on its old one. */
export function successorClaim(saved: Claim, copy?: MoveRecord["copy"]): Claim {
  const { name, namespace, labels } = saved.metadata;
  // A scale-down makes the pod an owner, and scaling up again does not undo that while the pod is stopping.
  const ownerReferences = saved.metadata.ownerReferences?.filter(({ kind }) => kind !== "Pod");
  const annotations = {
    ...filterEntries(saved.metadata.annotations, (key) => !BINDING.test(key) && !(copy && PROVISIONING.test(key))),
    ...filterEntries(copy?.claim.metadata.annotations, (key) => PROVISIONING.test(key)),
  };
  const metadata = { name, namespace, labels, annotations, ownerReferences };
  if (!copy) return { metadata, spec: saved.spec };
  const { volumeName, claim } = copy;
  const spec = {
    ...withSize(saved.spec, sizeOf(claim.spec)),
    [ATTRIBUTES_CLASS]: claim.spec[ATTRIBUTES_CLASS],
    volumeName,
  };
  return withClass({ metadata, spec }, claim.spec.storageClassName);
}

/** A pod or a template of the workload. */
export type Model = PodTemplate & Pick<Pod, "status">;

type Security = Pick<PodSpec, "securityContext"> & { container: Container["securityContext"] };

/** Who the workload's container with this claim runs as. Only the kubelet knows a user that comes from the image. */
function identityOf(model: Model | undefined, { metadata }: Claim): NonNullable<PodSpec["securityContext"]> {
  const { containers = [], volumes, securityContext } = model?.spec ?? {};
  const volume = volumes?.find(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName === metadata.name);
  const container =
    containers.find((one) => one.volumeMounts?.some(({ name }) => name === volume?.name)) ?? containers[0];
  const seen = model?.status?.containerStatuses?.find(({ name }) => name === container?.name)?.user?.linux;
  const { runAsUser, runAsGroup, runAsNonRoot, seLinuxOptions } = { ...securityContext, ...container?.securityContext };
  return {
    runAsUser: runAsUser ?? seen?.uid ?? (runAsNonRoot || !model ? NOBODY : 0),
    runAsGroup: runAsGroup ?? seen?.gid,
    fsGroup: securityContext?.fsGroup,
    supplementalGroups: securityContext?.supplementalGroups,
    seLinuxOptions,
  };
}

/** Root comes first, because only it can keep every owner. Where it is not admitted, the workload's own user is. */
function securitiesFor(model: Model | undefined, claim: Claim): Security[] {
  const identity = identityOf(model, claim);
  const pod = { seLinuxOptions: identity.seLinuxOptions, seccompProfile: { type: "RuntimeDefault" } };
  const container = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } };
  const root = {
    securityContext: { ...pod, runAsUser: 0, runAsGroup: 0 },
    container: { ...container, capabilities: { drop: ["ALL"], add: ROOT_CAPABILITIES } },
  };
  const securityContext = { ...pod, ...identity, runAsNonRoot: true, fsGroupChangePolicy: "OnRootMismatch" };
  return identity.runAsUser === 0 ? [root] : [root, { securityContext, container }];
}

/** The pod in each form that may be tried, the best first. It runs on the `model`'s node, if that has one. */
export function copyPods(
  goal: Goal,
  part: "copier" | "scout",
  claim: Claim,
  destination: ClaimSpec,
  model: Model | undefined,
): Pod[] {
  const id = moveIdOf(claim);
  const node = model?.spec.nodeName;
  const term = { matchFields: [{ key: "metadata.name", operator: "In", values: [node ?? ""] }] };
  const onNode = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } };
  // A driver need not enforce a size, so a smaller one is held against the data here.
  const limit = requestOf(destination) < requestOf(claim.spec) ? requestOf(destination) / 1024n : 0n;
  const source = admitsOnePod(claim) ? `${id}-${PARTS.source}` : claim.metadata.name;
  const volumes = [
    // The kubelet changes neither the owners nor the SELinux labels of what is mounted read-only.
    ...(part === "copier" ? [{ name: "source", persistentVolumeClaim: { claimName: source, readOnly: true } }] : []),
    { name: "target", persistentVolumeClaim: { claimName: `${id}-${PARTS.target}` } },
    { name: "work", emptyDir: {} },
  ];
  const container: Container = {
    name: CONTAINER,
    image: (getAt(goal.values, "copyPod.image") as string | undefined) ?? COPY_IMAGE,
    command:
      part === "copier"
        ? ["sh", "-c", COPY_SCRIPT, "copy", "/source", "/target", "/work", `${limit}`]
        : ["rsync", "--version"],
    stdin: true,
    resources: getAt(goal.values, "copyPod.resources") as Container["resources"],
    volumeMounts: volumes.map(({ name }) => ({
      name,
      mountPath: `/${name}`,
      readOnly: name === "source" || undefined,
    })),
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
  const { labels, annotations, ...naming } = metadataOf(goal, claim, part, { [RUN_MARK]: goal.run });
  return securitiesFor(model, claim).map(({ securityContext, container: own }) => {
    const containers = [{ ...container, securityContext: own }];
    const spec = {
      containers,
      volumes,
      securityContext,
      terminationGracePeriodSeconds: 1,
      ...(node && { affinity: onNode }),
    };
    // It takes none of the workload's labels, because any Service or controller might select it by them.
    const pod = helperPod({ spec: model?.spec ?? { containers } }, {}, { metadata: { labels, annotations }, spec });
    return toJson({ metadata: { ...naming, ...pod.metadata }, spec: pod.spec }) as Pod;
  });
}

// The claim that a snapshot is uploaded to, and the pod that writes it there.

import { randomBytes } from "node:crypto";
import type { ObjectName } from "../../core/common-fields";
import { etcdContainerOf } from "../../etcd/client/pod";
import { selectorOf } from "../../etcd/lockserver/model/names";
import { CONTAINER_SECURITY, POD_SECURITY } from "../../etcd/lockserver/pods/settings";
import { SNAPSHOTS, SNAPSHOTS_MOUNT } from "../../etcd/lockserver/snapshots/pods";
import type { Claim, Pod, PodTemplate } from "../../kube/objects";
import { applyMergePatch, type JsonObject } from "../../util/json";
import { helperPod } from "../../volumes/helper-pod";

export const CONTAINER = "upload";
export const EXIT_EXISTS = 3;
export const EXIT_MISMATCH = 4;

/** A namespace with a quota admits no pod without these. */
export const RESOURCES = { requests: { cpu: "10m", memory: "64Mi" }, limits: { cpu: "1", memory: "256Mi" } };

const GIBIBYTE = 2 ** 30;
/** A file system keeps some of a volume for itself. */
const HEADROOM = 1.25;
/** The deadline ends the pod if `kube-storage upload` was killed before it could attach. */
const DEADLINE_SECONDS = 24 * 3600;
const LABELS = { "app.kubernetes.io/name": "etcd-snapshot-upload" };

// A shell runs a trap only between commands, so `head` runs in the background, where its input must be redirected
// explicitly. `mv -n` succeeds even if it moves nothing, so the script checks that the partial file is gone.
const SCRIPT = `set -eu
size=$1 sum=$2 file=./$3 partial=./$4
[ ! -e "$file" ] || exit ${EXIT_EXISTS}
trap 'rm -f "$partial"' EXIT
trap 'exit 143' TERM
umask 027
exec 3<&0
head -c "$size" <&3 >"$partial" &
wait $!
echo "$sum  $partial" | sha256sum -c >/dev/null || exit ${EXIT_MISMATCH}
sync "$partial"
mv -n "$partial" "$file" || [ -e "$file" ]
[ ! -e "$partial" ] || exit ${EXIT_EXISTS}
sync .
`;

export interface Upload {
  claim: Required<ObjectName>;
  /** The local file. */
  input: string;
  size: number;
  sha256: string;
  /** Its name on the claim. */
  file: string;
  image: string;
  storageClassName?: string;
  /** The pod template of the members that are to read the file. */
  member?: PodTemplate;
  /** A merge patch for the pod. */
  overrides?: JsonObject;
}

export function claimFor({ claim, size, storageClassName }: Upload): Claim {
  const storage = `${Math.ceil((size * HEADROOM) / GIBIBYTE)}Gi`;
  return {
    metadata: { ...claim, labels: LABELS },
    spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } },
  };
}

/** Without a member to follow, it passes the `restricted` level of Pod Security as a new lockserver does. */
export function podFor({ claim, size, sha256, file, image, member, overrides = {} }: Upload): Pod {
  const name = `kube-storage-upload-${randomBytes(4).toString("hex")}`;
  const workload = member ?? { spec: { containers: [], securityContext: POD_SECURITY } };
  const pod = helperPod(workload, selectorOf(""), {
    metadata: { labels: LABELS },
    spec: {
      activeDeadlineSeconds: DEADLINE_SECONDS,
      volumes: [{ name: SNAPSHOTS_MOUNT.name, persistentVolumeClaim: { claimName: claim.name } }],
      containers: [
        {
          name: CONTAINER,
          image,
          command: ["sh", "-c", SCRIPT, CONTAINER, String(size), sha256, file, `.${name}.partial`],
          workingDir: SNAPSHOTS,
          stdin: true,
          // A lost connection then ends the input, and the script removes what it has written.
          stdinOnce: true,
          terminationMessagePolicy: "FallbackToLogsOnError",
          volumeMounts: [SNAPSHOTS_MOUNT],
          resources: RESOURCES,
          securityContext: member ? etcdContainerOf(member)?.securityContext : CONTAINER_SECURITY,
        },
      ],
    },
  });
  const patched = applyMergePatch(pod, overrides) as Pod;
  return { ...patched, metadata: { ...patched.metadata, name, namespace: claim.namespace } };
}

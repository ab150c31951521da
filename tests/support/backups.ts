// A lockserver's schedule of snapshots, and the files on its claim.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { eventually, kube, sandbox } from "./cluster";
import { type Scene, uidsOf } from "./lockserver";

export const latest = { claimName: "topo-backup", file: "topo-latest.db" };

/** The schedule does not fire during a test. */
export function backupOf({ className }: Scene, more: object = {}) {
  const schedule = `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;
  const volumeClaimTemplate = { storageClassName: className, resources: { requests: { storage: "1Gi" } } };
  return { schedule, keep: 2, volumeClaimTemplate, ...more };
}

/** What `kubectl create job --from=cronjob/topo-backup` does. It gives how the Job has ended. */
export async function fire({ lockserver: { namespace } }: Scene, minute: number, edit = (_spec: any) => {}) {
  const { metadata, spec }: any = await kube.get("CronJob", "topo-backup", namespace);
  const name = `topo-backup-${minute}`;
  const ownerReferences = [
    { apiVersion: "batch/v1", kind: "CronJob", name: metadata.name, uid: metadata.uid, controller: true },
  ];
  edit(spec.jobTemplate.spec);
  await kube.create("Job", {
    metadata: { ...spec.jobTemplate.metadata, name, namespace, ownerReferences },
    spec: spec.jobTemplate.spec,
  });
  return eventually(async () => {
    const { status }: any = await kube.get("Job", name, namespace);
    return status.conditions.find(({ type }) => type === "Complete" || type === "Failed").type;
  });
}

export async function folderOf({ lockserver }: Scene) {
  const { spec } = await kube.get("PersistentVolumeClaim", "topo-backup", lockserver.namespace);
  return join(sandbox.dir, "node/disk/volumes", spec.volumeName);
}

export const filesOf = async (scene: Scene) => readdirSync(await folderOf(scene)).sort();
export const dataClaims = async ({ lockserver }: Scene) =>
  uidsOf((await lockserver.claims()).filter(({ metadata }) => metadata.name.startsWith("data-")));

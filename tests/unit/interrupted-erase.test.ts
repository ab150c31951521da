// An erase or a restore is killed once it has begun to delete, and the user undoes the edit and does what the error says.
import { fire } from "../model/jobs";
import { ModelLockserver } from "../model/lockserver";
import { isWrite } from "../support/relay";
import { KILLED, Tripwire } from "../support/tripwire";

const schedule = "0 * * * *";
const STORES = {
  claim: {
    backup: {
      schedule,
      volumeClaimTemplate: { storageClassName: "fast", resources: { requests: { storage: "1Gi" } } },
    },
    latest: { claimName: "topo-backup", file: "topo-latest.db" },
    files: ({ cluster }: ModelLockserver) => [...cluster.node.tools.files.keys()].map((key) => key.split("/").at(-1)),
  },
  bucket: {
    backup: { schedule, bucket: { url: "s3://b/prod", secretName: "keys" } },
    latest: { file: "latest" },
    files: ({ cluster }: ModelLockserver) =>
      [...cluster.node.tools.buckets.objects.keys()].map((key) => key.replace("s3://b/prod/", "")),
  },
};

const NAMES_THE_FILE = /interrupted .* saved the data as "(topo-before-[^"]+)"/;
const DESCRIBES_THE_FILE = /interrupted, its last data is in the newest file whose name holds "(-before-)"/;

async function kill(topo: ModelLockserver, settings: object, isLast: (write: any) => boolean) {
  const tripwire = new Tripwire({ after: (request) => isWrite(request) && isLast(request) });
  expect((await topo.up(settings, { tripwire })).errors()).toContain(KILLED);
  topo.cluster.settle();
}

describe.each([
  ["an erase", "claim"],
  ["a restore", "claim"],
  ["a restore", "bucket"],
])("%s that saved to a %s", (work, storeName) => {
  test.each([
    ["DELETE", "persistentvolumeclaims/data-topo-1", NAMES_THE_FILE],
    ["DELETE", "persistentvolumeclaims/data-topo-2", DESCRIBES_THE_FILE],
  ])("leads back to the last write when it is killed after %s %s", async (method, path, advice) => {
    const { backup, latest, files } = STORES[storeName];
    const base = { tls: false, volumeRetention: "Delete", backup };
    const topo = await ModelLockserver.create(base);
    const keys = () => topo.cluster.node.keysOf([0, 1, 2].map((n) => topo.get("Pod", `topo-${n}`)));
    keys().set("key", "scheduled");
    fire(topo.server, topo.get("CronJob", "topo-backup"));
    topo.cluster.settle();
    keys().set("key", "last");

    const edit = work === "an erase" ? { size: "5Gi" } : { restoreFrom: latest };
    await kill(topo, { ...base, ...edit }, (sent) => sent.method === method && sent.path.includes(path));

    const errors = (await topo.up(base, { refresh: true })).errors();
    expect(errors).toMatch(advice);
    expect(errors).not.toContain("delete the remaining claims");
    const file = files(topo).findLast((name) => name.includes(advice.exec(errors)[1]));
    expect((await topo.up({ ...base, restoreFrom: { ...latest, file } }, { refresh: true })).errors()).toBe("");
    expect(keys().get("key")).toBe("last");
  });
});

test("new claims that wait for their first pod grow with the next edit", async () => {
  const base = { tls: false, volumeRetention: "Delete" };
  const topo = await ModelLockserver.create(base);
  const { provisioner } = topo.server.get("StorageClass", "fast");
  const waits = { provisioner, allowVolumeExpansion: true, volumeBindingMode: "WaitForFirstConsumer" };
  topo.server.create("StorageClass", { metadata: { name: "late" }, ...waits });
  const erase = { ...base, volume: { storageClassName: "late" } };
  await kill(topo, erase, ({ method, body }) => method === "POST" && body.metadata.name === "data-topo-2");
  expect(topo.get("PersistentVolumeClaim", "data-topo-0").status.phase).toBe("Pending");

  expect((await topo.up({ ...erase, size: "20Gi" }, { refresh: true })).errors()).toBe("");
  const sizes = topo.server.list("PersistentVolumeClaim").map(({ status }) => status.capacity.storage);
  expect(sizes).toEqual(["20Gi", "20Gi", "20Gi"]);
});

test("without a snapshot the error names the last copy, and the erase can be finished", async () => {
  const base = { tls: false, volumeRetention: "Delete" };
  const topo = await ModelLockserver.create(base);
  await kill(topo, { ...base, size: "5Gi" }, ({ method, path }) => method === "DELETE" && path.includes("data-topo-1"));
  const errors = (await topo.up({ tls: false }, { refresh: true })).errors();
  expect(errors).toMatch(/interrupted .* The last copy is in data-topo-2, which a destroy would delete/);
  expect(errors).not.toMatch(/running member|delete the remaining/);
  expect((await topo.up({ ...base, size: "5Gi" })).errors()).toBe("");
});

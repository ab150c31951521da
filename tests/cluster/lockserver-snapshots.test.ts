import { readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { backupOf, dataClaims, filesOf, fire, folderOf, latest } from "../support/backups";
import { eventually, kube } from "../support/cluster";
import type { Program } from "../support/description";
import { Driver } from "../support/driver";
import { createFolderClass, startedEmpty } from "../support/etcd";
import { reportOf } from "../support/gate";
import { kill, killAfter, timeOut, writeOf } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { type Scene, scenario, within } from "../support/lockserver";
import { expectMembers } from "../support/members";
import { relayed } from "../support/platform";
import { credentialsIn, ctl } from "../support/tls";
import { startWebhook } from "../support/webhook";

// Each scenario has several updates that restart or replace every member, and they all share the machine.
jest.setTimeout(600_000);

const patient = within("4m");
const refresh = { refresh: true };

scenario(
  "the newest snapshots stay, a failed save replaces none, and the claim outlives a destroy",
  { replicas: 1, volumeRetention: "Delete", createNetworkPolicy: true },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const backup = backupOf(scene);
    await stack.up(program({}, patient));
    const before = await lockserver.identity();
    expect(await failure(stack, "preview", program({ backup: { ...backup, schedule: "hourly" } }))).toMatch(
      "spec.schedule",
    );
    await step(stack, program({ backup }), { topo: "update" }, () => {});
    expect((await lockserver.identity()).pods).toEqual(before.pods);

    const now = Math.floor(Date.now() / 60_000);
    const [second, third] = [now - 2, now - 1].map((minute) => `topo-backup-${minute}.db`);
    for (const minute of [now - 3, now - 2, now - 1]) expect(await fire(scene, minute)).toBe("Complete");
    const failing = await fire(scene, now, (spec) => {
      spec.backoffLimit = 0;
      spec.template.spec.initContainers.at(-1).args.unshift("--command-timeout=1ns");
    });
    expect(failing).toBe("Failed");
    expect(await filesOf(scene)).toEqual([second, third, "topo-latest.db"]);
    expect(readlinkSync(join(await folderOf(scene), "topo-latest.db"))).toBe(third);
    expect((await stack.refresh()).output).toMatch(new RegExp(`saved its last snapshot at .*${third}`));

    // A Job made by hand displaces nothing, though its name looks scheduled.
    expect(await fire(scene, now * 60)).toBe("Complete");
    expect(await filesOf(scene)).toEqual([`topo-backup-${now * 60}.db`, second, third, "topo-latest.db"].sort());
    expect((await relayed(stack, { aheadMs: () => 800 * 24 * 3600_000 }).refresh()).warnings()).toMatch("is overdue");

    await kube.patch("CronJob", "topo-backup", { spec: { suspend: true } }, lockserver.namespace);
    await step(
      stack,
      program({ backup }),
      { topo: "update" },
      async () => expect((await kube.get("CronJob", "topo-backup", lockserver.namespace)).spec.suspend).toBe(false),
      refresh,
    );

    await stack.destroy();
    expect(await lockserver.inventory().then((all) => all.filter((one) => !one.startsWith("Pod/topo-backup")))).toEqual(
      ["PersistentVolumeClaim/topo-backup"],
    );
    expect(await kube.find("CronJob", "topo-backup", lockserver.namespace)).toBeUndefined();

    await stack.up(
      program({ volumeRetention: "Retain", adopt: true, backup: { ...backup, volumeRetention: "Delete" } }, patient),
    );
    expect((await reportOf(await stack.preview({}))).losesData).toBe(true);
    await stack.destroy();
    await eventually(async () => expect(await lockserver.inventory()).toEqual(["PersistentVolumeClaim/data-topo-0"]));
  },
);

scenario(
  "a snapshot comes before a minor upgrade, a move and a discard, which stop if it fails",
  { replicas: 1, image: "quay.io/coreos/etcd:v3.3.15", volumeRetention: "Delete" },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const upgraded = { backup: backupOf(scene), image: "quay.io/coreos/etcd:v3.4.16" };
    await stack.up(program({}, patient));
    await step(stack, program(upgraded, patient), { topo: "update" }, () => {});
    const claims = await dataClaims(scene);
    const [beforeUpgrade, beforeMove] = ["3-4", "move"].map(
      (what) => `topo-before-${what}-${claims[0].slice(0, 8)}.db`,
    );
    expect(await filesOf(scene)).toEqual([beforeUpgrade]);

    const moved = { ...upgraded, storageClassName: await createFolderClass() };
    const moving = program({ ...moved, allowVolumeMigration: true }, patient);
    const impatient = relayed(stack, {
      relay(request, send) {
        const pod = request.path.includes("/jobs") && (request.body as any)?.spec?.template.spec;
        if (pod) pod.initContainers.at(-1).args.unshift("--command-timeout=1ns");
        return send();
      },
    });
    expect(await failure(impatient, "up", moving)).toMatch(
      /could not take a snapshot, so nothing was changed: .*deadline/,
    );
    stack.entries = impatient.entries;
    expect(await dataClaims(scene)).toEqual(claims);
    await step(stack, moving, { topo: "update" }, () => expectMembers(lockserver, 1));

    const pathOf = async (name: string) => join(await folderOf(scene), name);
    const first = readFileSync(await pathOf(beforeMove));
    const secondMove = `topo-before-move-${(await dataClaims(scene))[0].slice(0, 8)}.db`;
    await lockserver.etcd.put("key", "before the discard");
    moved.storageClassName = await createFolderClass();
    await stack.up(program({ ...moved, allowVolumeMigration: true }, patient));
    expect(readFileSync(await pathOf(beforeMove)).equals(first)).toBe(true);

    const now = Math.floor(Date.now() / 60_000);
    expect(await fire(scene, now - 4)).toBe("Complete");
    const [uid] = await dataClaims(scene);
    const file = `topo-before-${uid.slice(0, 8)}.db`;
    await step(stack, program({ ...moved, size: "5Gi" }, patient), { topo: "replace" }, () => {});
    expect(await lockserver.etcd.get("key")).toBe("");
    // The schedule keeps two snapshots of the new data, beside the one of the old.
    for (const ago of [3, 2, 1]) expect(await fire(scene, now - ago)).toBe("Complete");
    const scheduled = [4, 2, 1].map((ago) => `topo-backup-${now - ago}.db`);
    expect(await filesOf(scene)).toEqual(
      [beforeUpgrade, beforeMove, secondMove, file, ...scheduled, latest.file].sort(),
    );

    await step(
      stack,
      program({ ...moved, size: "5Gi", restoreFrom: { ...latest, file } }, patient),
      { topo: "replace" },
      () => {},
    );
    expect(await lockserver.etcd.get("key")).toBe("before the discard");
  },
);

/** An `up` that fails when it deletes an object of that kind. The StatefulSet goes first, and the claims go last. */
async function failToDelete({ stack }: Scene, plural: "statefulsets" | "persistentvolumeclaims", program: Program) {
  const driver = relayed(stack, {
    relay: async ({ method, path }, send) =>
      method === "DELETE" && path.includes(`/${plural}/`)
        ? { status: 404, text: "<h1>Not Found</h1>", warnings: [] }
        : send(),
  });
  expect(await failure(driver, "up", program)).toMatch("answered HTTP 404");
  stack.entries = driver.entries;
}

async function deleteStatefulSet({ lockserver: { namespace } }: Scene) {
  await kube.delete("StatefulSet", "topo", namespace);
  await eventually(async () => expect(await kube.find("Pod", "topo-0", namespace)).toBeUndefined());
}

/** Starts with `kept` applied, which has one member and a backup. `smaller` discards its data. */
function discardScenario(name: string, run: (scene: Scene, kept: Program, smaller: Program) => Promise<void>) {
  scenario(name, { replicas: 1, volumeRetention: "Delete" }, async (scene) => {
    const backup = backupOf(scene);
    const kept = scene.program({ backup }, patient);
    await scene.stack.up(kept);
    await run(scene, kept, scene.program({ backup, size: "5Gi" }, patient));
  });
}

discardScenario(
  "a failed discard goes on from its snapshot, unless etcd has run again since",
  async (scene, kept, smaller) => {
    const { lockserver, stack } = scene;
    await lockserver.etcd.put("key", "first");
    const claims = await dataClaims(scene);
    await failToDelete(scene, "persistentvolumeclaims", smaller);
    await stack.up(kept);
    expect(await lockserver.etcd.get("key")).toBe("first");

    await lockserver.etcd.put("key", "second");
    await deleteStatefulSet(scene);
    expect(await failure(stack, "up", smaller, refresh)).toMatch("takes a snapshot before this change");
    await stack.up(kept, refresh);
    expect(await dataClaims(scene)).toEqual(claims);

    await failToDelete(scene, "persistentvolumeclaims", smaller);
    const file = `topo-before-${claims[0].slice(0, 8)}.db`;
    const warnings = (await stack.preview(smaller)).warnings();
    expect(warnings).toContain(`saves no new snapshot, because an interrupted update saved "${file}"`);
    expect(warnings).not.toContain("admission control");
    await stack.up(smaller);
    expect(await lockserver.etcd.get("key")).toBe("");
    const restoreFrom = { ...latest, file };
    await stack.up(scene.program({ backup: backupOf(scene), size: "5Gi", restoreFrom }, patient));
    expect(await lockserver.etcd.get("key")).toBe("second");
  },
);

discardScenario(
  "a failed discard does not go on from a snapshot that is outdated or gone",
  async (scene, kept, smaller) => {
    const { lockserver, stack } = scene;
    const { namespace } = lockserver;
    await failToDelete(scene, "statefulsets", smaller);
    await eventually(() => lockserver.expectReady());
    await eventually(() => lockserver.etcd.put("key", "later"));
    await deleteStatefulSet(scene);
    expect(await failure(stack, "up", smaller, refresh)).toMatch("takes a snapshot before this change");
    await stack.up(kept, refresh);

    await failToDelete(scene, "persistentvolumeclaims", smaller);
    await kube.delete("PersistentVolumeClaim", "topo-backup", namespace);
    await eventually(async () =>
      expect(await kube.find("PersistentVolumeClaim", "topo-backup", namespace)).toBeUndefined(),
    );
    expect(await failure(stack, "up", smaller, refresh)).toMatch("the claim topo-backup is gone");
    await stack.up(kept, refresh);
    expect(await lockserver.etcd.get("key")).toBe("later");

    await kube.patch(
      "PersistentVolumeClaim",
      "data-topo-0",
      { metadata: { finalizers: ["example.com/hold"] } },
      namespace,
    );
    await timeOut(stack, smaller, async () =>
      expect((await kube.get("PersistentVolumeClaim", "data-topo-0", namespace)).metadata).toHaveProperty(
        "deletionTimestamp",
        expect.anything(),
      ),
    );
    expect(await failure(stack, "up", kept, refresh)).toMatch(/cannot be undone.* saved as "topo-before-\w+\.db"/);
    await kube.patch("PersistentVolumeClaim", "data-topo-0", { metadata: { finalizers: null } }, namespace);
  },
);

discardScenario(
  "a discard that is killed while etcd serves does not vouch for later writes",
  async (scene, kept, smaller) => {
    const { lockserver, stack } = scene;
    await kill(stack, smaller, ({ body }) => JSON.stringify(body ?? {}).includes("pulumi-kube-storage/last-discard"));
    await lockserver.etcd.put("key", "later");
    // Earlier releases had set this mark by now.
    const annotations = { "pulumi-kube-storage/saved": (await filesOf(scene))[0] };
    await kube.patch("PersistentVolumeClaim", "data-topo-0", { metadata: { annotations } }, lockserver.namespace);
    await deleteStatefulSet(scene);
    expect(await failure(stack, "up", smaller, refresh)).toMatch("takes a snapshot before this change");
    await stack.up(kept, refresh);
    expect(await lockserver.etcd.get("key")).toBe("later");
  },
);

discardScenario(
  "a discard that has stopped the members does not vouch for them once they are started by hand",
  async (scene, kept, smaller) => {
    const { lockserver, stack } = scene;
    const { namespace } = lockserver;
    const scaleUp = () => kube.patch("StatefulSet", "topo", { spec: { replicas: 1 } }, namespace);
    await kill(stack, smaller, ({ body }) => JSON.stringify(body ?? {}).includes("pulumi-kube-storage/saved"));
    expect(await lockserver.pods()).toEqual([]);
    await scaleUp();
    await eventually(async () => expect(JSON.stringify(await lockserver.pods())).toMatch("CreateContainerConfigError"));
    await step(stack, kept, { topo: "update" }, () => lockserver.expectReady(), refresh);

    await kill(stack, smaller, ({ body }) => (body as any)?.spec?.replicas === 0);
    await eventually(async () => expect(await lockserver.pods()).toEqual([]));
    await scaleUp();
    await eventually(() => lockserver.expectReady());
    await eventually(() => lockserver.etcd.put("key", "later"));
    const file = `topo-before-${(await dataClaims(scene))[0].slice(0, 8)}.db`;
    await stack.up(smaller, refresh);
    const folder = await folderOf(scene);
    const holdsIt = (await filesOf(scene)).filter((one) => readFileSync(join(folder, one)).includes("later"));
    expect([holdsIt, (await filesOf(scene)).length]).toEqual([[file], 3]);
  },
);

scenario(
  "after all volumes are lost, a restore over TLS brings back the last snapshot, once",
  { tls: {} },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const backup = backupOf(scene);
    await stack.up(program({ backup }, patient));
    const issued = await credentialsIn(lockserver);
    const etcd = (...args: string[]) => eventually(() => ctl(lockserver, issued, ...args));
    const revision = async () => JSON.parse(await etcd("get", "none", "-w", "json")).header.revision;
    for (const key of ["a", "b", "c"]) await etcd("put", `key/${key}`, key);
    const saved = await etcd("get", "--prefix", "key/");
    expect(await fire(scene, 1)).toBe("Complete");
    await etcd("put", "key/late", "lost");
    const reached = await revision();

    await Promise.all([0, 1, 2].map((ordinal) => lockserver.loseVolume(ordinal)));
    expect(await failure(stack, "up", program({ backup }), refresh)).toMatch(/lost all of its volumes.*restoreFrom/);
    const restored = program({ backup, restoreFrom: latest }, patient);
    await startedEmpty(lockserver.podNames, lockserver.namespace);
    await step(stack, restored, { topo: "replace" }, () => lockserver.expectReady(), refresh);
    expect(await etcd("get", "--prefix", "key/")).toBe(saved);
    // Without a later release, a 3.6 image runs etcd 3.4.16, which cannot raise the revision.
    if (process.env.KUBE_STORAGE_ETCDS) expect(await revision()).toBeGreaterThan(reached);

    await etcd("put", "key/a", "newer");
    await lockserver.loseVolume(0);
    await step(
      stack,
      program({ backup, restoreFrom: latest, extraLabels: { rolled: "yes" } }, patient),
      { topo: "update" },
      () => {},
      refresh,
    );
    const before = await lockserver.identity();
    await step(stack, program({ backup, extraLabels: { rolled: "yes" } }), { topo: "update" }, () => {});
    expect(await lockserver.identity()).toEqual(before);
    expect(await etcd("get", "--print-value-only", "key/a")).toBe("newer");
  },
);

scenario("a restore waits for proof that a new claim is empty, and says so", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  const backup = backupOf(scene);
  const webhook = await startWebhook(["pods"]);
  const settings = { backup, extraLabels: webhook.labels };
  try {
    await stack.up(program(settings, patient));
    await lockserver.etcd.put("key", "saved");
    expect(await fire(scene, 1)).toBe("Complete");
    // The new pod gets its volume, but does not start.
    const slow = { op: "replace", path: "/spec/containers/0/image", value: "missing/etcd:v3.6.14" };
    webhook.admit = ({ operation }) => (operation === "CREATE" ? [slow] : undefined);
    await lockserver.loseVolume(0);
    await eventually(async () => expect(JSON.stringify((await lockserver.pods())[0].status)).toMatch("ImagePull"));
    const restored = program({ ...settings, restoreFrom: latest }, patient);
    expect(await failure(stack, "up", restored, refresh)).toMatch("until etcd has started and exited in topo-0");

    webhook.admit = () => undefined;
    await kube.delete("Pod", "topo-0", namespace);
    await startedEmpty(["topo-0"], namespace);
    await stack.up(restored, refresh);
    expect(await lockserver.etcd.get("key")).toBe("saved");
  } finally {
    await webhook.stop();
  }
});

scenario(
  "a restore over data needs consent and a sound snapshot, and survives kills",
  { replicas: 1 },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const backup = backupOf(scene);
    await stack.up(program({ backup }, patient));
    await lockserver.etcd.put("key", "saved");
    expect(await fire(scene, 1)).toBe("Complete");
    await lockserver.etcd.put("key", "later");
    expect(await failure(stack, "preview", program({ backup, restoreFrom: latest }))).toMatch(
      'apply volumeRetention: "Delete"',
    );
    const consenting = { volumeRetention: "Delete" };
    await stack.up(program(consenting));

    const folder = await folderOf(scene);
    const sound = readFileSync(join(folder, "topo-latest.db"));
    writeFileSync(join(folder, "truncated.db"), sound.subarray(0, 8192));
    writeFileSync(join(folder, "corrupt.db"), Buffer.from(sound).fill(7, 9000, 9010));
    const before = await lockserver.identity();
    for (const [file, cause] of [
      ["missing.db", "no such file"],
      ["truncated.db", "hash"],
      ["corrupt.db", "sha256"],
    ]) {
      const errors = await failure(stack, "up", program({ ...consenting, restoreFrom: { ...latest, file } }, patient));
      expect(errors).toMatch(new RegExp(`truncated or corrupt: .*${cause}.*Nothing was deleted`));
    }
    expect(await lockserver.identity()).toEqual(before);

    const restored = program({ ...consenting, replicas: 3, restoreFrom: latest }, patient);
    expect((await reportOf(await stack.preview(restored))).losesData).toBe(true);
    // Each run checks the snapshot and marks the objects anew, so it gets further only with more writes than the last.
    const beforeRestore = structuredClone(stack.entries);
    let kills = 0;
    while (await killAfter(stack, restored, 3 + 3 * kills)) kills++;
    expect(kills).toBeGreaterThan(3);
    await expectMembers(lockserver, 3);
    expect(await lockserver.etcd.get("key")).toBe("saved");
    await expectEmptyPlan(stack);

    const renamed = program({ ...consenting, replicas: 3, restoreFrom: latest, metadata: { name: "other" } });
    expect(await failure(stack, "preview", renamed)).toMatch("restoreFrom still names the snapshot");
    const undone = await new Driver({ project: stack.project, entries: beforeRestore }).preview(
      program(consenting),
      refresh,
    );
    expect((await reportOf(undone)).text).toMatch("a restore that was interrupted has already put its snapshot");

    await lockserver.etcd.put("key", "kept");
    await stack.up(program({ replicas: 3, restoreFrom: latest }));
    await stack.destroy();
    await stack.up(program({ replicas: 3, restoreFrom: latest }, patient));
    expect(await lockserver.etcd.get("key")).toBe("kept");

    // Undoing an interrupted restore must not quietly bring back the snapshot that was restored before it.
    await stack.up(restored);
    writeFileSync(join(folder, "other.db"), sound);
    const other = program({ ...consenting, replicas: 3, restoreFrom: { ...latest, file: "other.db" } }, patient);
    const firstClaim = `/api/v1/namespaces/${lockserver.namespace}/persistentvolumeclaims/data-topo-0`;
    await kill(stack, other, writeOf("POST", firstClaim));
    const undoing = await stack.preview(restored, { ...refresh, mayFail: true });
    expect(undoing.errors()).toMatch("halfway through a restore of another snapshot");
    await stack.up(other, refresh);
    expect(await lockserver.etcd.get("key")).toBe("saved");
  },
);

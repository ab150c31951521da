// What a restore proves before it deletes anything.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { copyFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Request } from "../../provider/kube/transport";
import { backupOf, dataClaims, filesOf, fire, folderOf, latest } from "../support/backups";
import { eventually, kube } from "../support/cluster";
import { createFolderClass, Etcd } from "../support/etcd";
import { kill, writeOf } from "../support/interruptions";
import { failure, step } from "../support/lifecycle";
import { type Scene, type Settings, scenario, within } from "../support/lockserver";
import { relayed } from "../support/platform";

jest.setTimeout(600_000);

const patient = within("4m");
const refresh = { refresh: true };

/** Starts with one member, the consent, and a snapshot in which the key is "saved". Its value is "later" by now. */
function restoreScenario(name: string, run: (scene: Scene, declare: (more?: Settings) => any) => Promise<void>) {
  scenario(name, { replicas: 1, volumeRetention: "Delete" }, async (scene) => {
    const declare = (more = {}) => scene.program({ backup: backupOf(scene, { keep: 1 }), ...more }, patient);
    await scene.stack.up(declare());
    await scene.lockserver.etcd.put("key", "saved");
    expect(await fire(scene, Math.floor(Date.now() / 60_000) - 1)).toBe("Complete");
    await scene.lockserver.etcd.put("key", "later");
    await run(scene, declare);
  });
}

const isSuspended = async ({ lockserver }: Scene) =>
  (await kube.get("CronJob", "topo-backup", lockserver.namespace)).spec.suspend;

/** The restore fails, the member has not restarted, and the schedule runs again. */
async function expectRefusal(scene: Scene, program: any, message: RegExp, stack = scene.stack) {
  const identity = async () => [(await scene.lockserver.identity()).pods, await dataClaims(scene)];
  const before = await identity();
  expect(await failure(stack, "up", program)).toMatch(message);
  scene.stack.entries = stack.entries;
  expect([await identity(), await isSuspended(scene)]).toEqual([before, false]);
}

/** The pod of a Job that the request creates. */
function podOfJob({ method, path, body }: Request, name: string) {
  const job: any = method === "POST" && /\/jobs(\?|$)/.test(path) && !path.includes("dryRun") && body;
  return job?.metadata?.name === name ? job.spec.template.spec : undefined;
}

async function callEtcd({ lockserver }: Scene, path: string, body: object) {
  const [{ status }] = await lockserver.pods();
  const answer = await fetch(`http://${status.podIP}:2379/v3/${path}`, { method: "POST", body: JSON.stringify(body) });
  expect(answer.status).toBe(200);
  return answer.json() as any;
}

async function saveAs(scene: Scene, file: string) {
  const [{ status }] = await scene.lockserver.pods();
  await new Etcd([`${status.podIP}:2379`]).ctl("snapshot", "save", join(await folderOf(scene), file));
  return { ...latest, file };
}

async function saveUnder(scene: Scene, alarm: string) {
  const memberID = (await callEtcd(scene, "maintenance/status", {})).header.member_id;
  await callEtcd(scene, "maintenance/alarm", { action: "ACTIVATE", memberID, alarm });
  const source = await saveAs(scene, `${alarm}.db`);
  await callEtcd(scene, "maintenance/alarm", { action: "DEACTIVATE", memberID, alarm });
  await eventually(() => scene.lockserver.expectReady());
  return source;
}

restoreScenario("a restore stops the schedule and its Jobs before the check", async (scene, declare) => {
  const { lockserver, stack } = scene;
  const { namespace } = lockserver;
  const [file] = await filesOf(scene);
  const restored = declare({ restoreFrom: { ...latest, file } });
  await kill(stack, restored, writeOf("POST", `/apis/batch/v1/namespaces/${namespace}/jobs/topo-check`));
  expect(await isSuspended(scene)).toBe(true);
  await step(stack, declare(), { topo: "update" }, async () => expect(await isSuspended(scene)).toBe(false), refresh);

  // This Job would prune the file as soon as it gets past its first container.
  const { spec }: any = await kube.get("CronJob", "topo-backup", namespace);
  const name = `topo-backup-${Math.floor(Date.now() / 60_000)}`;
  const pod = spec.jobTemplate.spec.template.spec;
  pod.initContainers.unshift({ ...pod.containers[0], name: "slow", command: ["sh", "-c", "sleep 600"] });
  await kube.create("Job", {
    metadata: { ...spec.jobTemplate.metadata, name, namespace },
    spec: spec.jobTemplate.spec,
  });
  const itsPods = () => kube.list("Pod", namespace, `job-name=${name}`);
  await eventually(async () => expect(JSON.stringify(await itsPods())).toMatch('"running"'));
  const atTheCheck: unknown[] = [];
  const watched = relayed(stack, {
    async relay(request, send) {
      if (podOfJob(request, "topo-check")) atTheCheck.push(await isSuspended(scene), await itsPods());
      return send();
    },
  });
  await watched.up(restored);
  expect(atTheCheck).toEqual([true, []]);
  expect([await lockserver.etcd.get("key"), await isSuspended(scene)]).toEqual(["saved", false]);
});

restoreScenario("a restore onto volumes that are made by hand is refused", async (scene, declare) => {
  const byHand = await createFolderClass({ provisioner: "kubernetes.io/no-provisioner" });
  await expectRefusal(scene, declare({ restoreFrom: latest, storageClassName: byHand }), /made by hand/);
});

restoreScenario(
  "a snapshot that etcd could not serve is refused, and one of a full etcd takes writes",
  async (scene, declare) => {
    const { lockserver, stack } = scene;
    await expectRefusal(
      scene,
      declare({ restoreFrom: await saveUnder(scene, "CORRUPT") }),
      /under a CORRUPT alarm.*Nothing was deleted/,
    );
    const full = await saveUnder(scene, "NOSPACE");

    const exiting = relayed(stack, {
      relay(request, send) {
        podOfJob(request, "topo-check")?.containers[0].args.push("--initial-cluster-state=unheard-of");
        return send();
      },
    });
    await expectRefusal(
      scene,
      declare({ restoreFrom: latest }),
      /exits on it, and says: .*unheard-of.*Nothing was deleted/,
      exiting,
    );

    for (const key of ["a", "b", "c"])
      await callEtcd(scene, "kv/put", { key: btoa(key), value: randomBytes(900_000).toString("base64") });
    const restoreFrom = await saveAs(scene, "large.db");
    await expectRefusal(
      scene,
      declare({ restoreFrom, extraFlags: { "quota-backend-bytes": 2 * 2 ** 20 } }),
      /no writes under its quota of 2Mi.*Nothing was deleted/,
    );

    await step(stack, declare({ restoreFrom: full }), { topo: "replace" }, () => {});
    await lockserver.etcd.put("key", "writable");
    expect(await lockserver.etcd.get("key")).toBe("writable");
  },
);

/** The versions of etcd that the node has besides 3.4.16, which cannot raise a revision and rejects no snapshot. */
const further = (process.env.KUBE_STORAGE_ETCDS ?? "")
  .split(delimiter)
  .filter(Boolean)
  .map((binary) => /3\.\d+/.exec(execFileSync(binary, ["--version"], { encoding: "utf8" }))[0]);

if (further.includes("3.6")) {
  restoreScenario("the revision rises over a chain of restores", async (scene, declare) => {
    const revision = async () => BigInt((await callEtcd(scene, "maintenance/status", {})).header.revision);
    const folder = await folderOf(scene);
    copyFileSync(join(folder, latest.file), join(folder, "original.db"));
    const restore = async (restoreFrom: object) => {
      const before = await revision();
      await scene.stack.up(declare({ restoreFrom }));
      expect(await revision()).toBeGreaterThan(before);
    };
    await restore(latest);
    await restore(await saveAs(scene, "result.db"));
    await restore({ ...latest, file: "original.db" });
  });
}

if (further.includes("3.6") && further.includes("3.7")) {
  restoreScenario("the snapshot of a newer etcd is refused", async (scene, declare) => {
    await scene.stack.up(declare({ restoreFrom: latest, image: "quay.io/coreos/etcd:v3.7.1" }));
    const older = declare({ restoreFrom: await saveAs(scene, "newer.db"), image: "quay.io/coreos/etcd:v3.6.14" });
    await expectRefusal(scene, older, /exits on it.*"3.7.0" is not supported.*Nothing was deleted/);
  });
}

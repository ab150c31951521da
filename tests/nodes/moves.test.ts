// Moving the volumes of a database that writes throughout.
import { execFile } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { DATABASE_USER } from "../../dev/database";
import { kube } from "../support/cluster";
import { type Database, databaseScenario } from "../support/database";
import { Driver } from "../support/driver";
import { Stack } from "../support/engine";
import { kill } from "../support/interruptions";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { uidsOf } from "../support/lockserver";
import { cluster, createLoopClass, soon } from "../support/nodes";
import { relayed } from "../support/platform";

/** Runs a script in the folder, with Debian's tools. */
async function shell(cwd: string, script: string) {
  return (await promisify(execFile)("sh", ["-ec", `cd ${cwd}; ${script}`], { env: cluster.programs.env })).stdout;
}

const AWKWARD_FILES = `
mkdir -p files/closed; cd files
echo plain > plain; ln plain closed/link; ln -s /nowhere dangling; mkfifo pipe; mknod device c 1 3
truncate -s 400M sparse; echo end >> sparse; printf x > "$(printf 'line\\nbreak')"
chown 123:456 plain; chmod 4751 plain; chmod 1700 closed; touch -d '2001-02-03 04:05:06.789' plain
setfacl -m u:77:rw sparse; setfacl -d -m g:88:rx closed; setfattr -n user.note -v kept plain`;

const DESCRIBE = `
cd files; find . -printf '%p %y %U:%G %m %n %T@ %l\\n' | sort; find . -type f -exec cksum {} + | sort
getfacl -n sparse closed; getfattr -d plain; stat -c %t:%T device; [ "$(du -k sparse | cut -f1)" -lt 1000 ] && echo holes`;

/** All of the claims that their owner knows them by. */
async function identityOf(database: Database) {
  return (await database.claims()).map(({ metadata: { name, labels, annotations, managedFields } }) => ({
    name,
    labels,
    annotations: Object.entries(annotations).filter(([key]) => !/kubernetes\.io\//.test(key)),
    managers: managedFields
      .map(({ manager, operation, subresource }) => [manager, operation, subresource].join())
      .sort(),
  }));
}

async function expectOldVolumesKept(database: Database, old: any[]) {
  const disks = await database.disks();
  const states = disks.map(({ metadata, spec, status }) => [
    old.some((claim) => claim.spec.volumeName === metadata.name) ? "old" : "new",
    status.phase,
    spec.persistentVolumeReclaimPolicy,
  ]);
  expect(states.sort()).toEqual([
    ...old.map(() => ["new", "Bound", "Delete"]),
    ...old.map(() => ["old", "Released", "Retain"]),
  ]);
}

databaseScenario(
  "a restricted StatefulSet moves and shrinks one pod at a time, and Helm then changes nothing",
  { kind: "StatefulSet", replicas: 2, isRestricted: true },
  async (database) => {
    const { namespace } = database;
    const [stack, storageClassName, old] = [new Stack(), await createLoopClass(), await database.claims()];
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: "db" } } };
    await kube.create("PodDisruptionBudget", { metadata: { name: "db", namespace }, spec });
    await database.upgrade({});
    const identity = await identityOf(database);

    const { output } = await stack.up(database.program({ storage: "500Mi", storageClassName }));
    expect(output).toMatch(/1\. data-db-1 to 500Mi of .*: db-1 stops for the last pass\.\s+2\. data-db-0/);
    expect(output).toContain(`kubectl patch pv ${old[0].spec.volumeName}`);
    await database.expectOn(storageClassName, "500Mi");
    expect([database.ledger.restarts, await identityOf(database)]).toEqual([["db-1", "db-0"], identity]);
    await expectOldVolumesKept(database, old);

    const before = uidsOf([...(await database.pods()), ...(await database.claims())]);
    await database.upgrade({ size: "500Mi", class: storageClassName });
    expect(uidsOf([...(await database.pods()), ...(await database.claims())])).toEqual(before);
    await expectEmptyPlan(stack);
  },
);

databaseScenario(
  "a Deployment's files arrive as they are, while an autoscaler keeps starting pods",
  { kind: "Deployment" },
  async (database) => {
    const { namespace } = database;
    const storageClassName = await createLoopClass({ volumeBindingMode: "Immediate" });
    const [identity, old] = [await identityOf(database), await database.claims()];
    await shell(database.volume(), AWKWARD_FILES);
    const files = await shell(database.volume(), DESCRIBE);
    expect(files).toMatch(/user:77:rw-.*user\.note="kept".*holes/s);

    // The ReplicaSet makes a new pod at once in any case. Each one of these makes it do so again.
    let restarts = 0;
    const stack = relayed(new Driver(), {
      async relay(request, send) {
        const response = await send();
        const waiting = (await database.pods()).filter(({ metadata, spec }) => metadata.labels.app && !spec.nodeName);
        for (const { metadata } of request.method === "GET" ? [] : waiting) {
          await kube.delete("Pod", metadata.name, namespace);
          restarts++;
        }
        return response;
      },
    });
    await stack.up(database.program({ storageClassName }));
    expect(restarts).toBeGreaterThan(0);
    await database.expectOn(storageClassName, "1Gi");
    expect([await shell(database.volume(), DESCRIBE), await identityOf(database)]).toEqual([files, identity]);
    await expectOldVolumesKept(database, old);

    const before = uidsOf(await database.claims());
    await database.upgrade({ class: storageClassName });
    expect(uidsOf(await database.claims())).toEqual(before);
    await expectEmptyPlan(stack);
  },
);

databaseScenario(
  "data that does not fit, and a file that cannot be owned, fail before any pod stops",
  { kind: "Deployment", isRestricted: true },
  async (database) => {
    const [stack, storageClassName] = [new Driver(), await createLoopClass()];
    const before = uidsOf([...(await database.claims()), ...(await database.disks())]);
    await shell(database.volume(), `fallocate -l 400M big; chown ${DATABASE_USER} big`);
    expect(await failure(stack, "up", database.program({ storage: "350Mi" }))).toMatch(
      /its data takes 40\dMi, and the new volume has room for \d+Mi.* Declare a larger size/,
    );
    await shell(database.volume(), "rm big");
    writeFileSync(join(database.volume(), "roots"), "only root can give this its owner");
    expect(await failure(stack, "up", database.program({ storageClassName }))).toMatch(
      /cannot move data: .*roots.*not permitted.* The copy ran as the user 1000/,
    );
    await database.expectOn("standard", "1Gi");
    expect(database.ledger.restarts).toEqual([]);
    await soon(async () => expect(uidsOf([...(await database.claims()), ...(await database.disks())])).toEqual(before));
  },
);

databaseScenario(
  "a ReadWriteOncePod volume moves while its pod is stopped, after a kill at the stop and an undo",
  { kind: "StatefulSet", accessMode: "ReadWriteOncePod" },
  async (database) => {
    const [stack, storageClassName] = [new Driver(), await createLoopClass()];
    await stack.up(database.program({ storage: "1Gi" }));
    const moving = database.program({ storage: "1Gi", storageClassName });
    await kill(stack, moving, ({ path }) => path.includes("/eviction"));
    await stack.up(database.program({ storage: "1Gi" }));
    await database.expectOn("standard", "1Gi");
    await stack.up(moving);
    await database.expectOn(storageClassName, "1Gi");
    await expectEmptyPlan(stack);
  },
);

databaseScenario(
  "an owner that creates the claim again while its name is free gets all of the data",
  { kind: "Deployment" },
  async (database) => {
    const [stack, storageClassName] = [new Driver(), await createLoopClass()];
    const moving = database.program({ storage: "400Mi", storageClassName });
    const freesName = ({ method, path, body }: any) =>
      method === "PATCH" && path.includes("/persistentvolumeclaims/data?") && body.metadata.finalizers?.length === 0;
    await kill(stack, moving, freesName);
    await database.upgrade({});
    await database.expectWriting();
    await stack.up(moving);
    await database.expectOn(storageClassName, "400Mi");
    await expectEmptyPlan(stack);
  },
);

databaseScenario(
  "a pod that was deleted by force has its last word before the move",
  { kind: "Deployment" },
  async (database) => {
    const [stack, storageClassName] = [new Driver(), await createLoopClass()];
    const [{ metadata }] = await database.pods();
    writeFileSync(join(database.volume(), "on-stop"), "rm /data/on-stop; sleep 8; echo written > /data/last-word");
    const file = join(database.volume(), "on-stop");
    await kube.delete("Pod", metadata.name, database.namespace);
    await soon(() => expect(existsSync(file)).toBe(false));
    await kube.delete("Pod", metadata.name, database.namespace, { gracePeriodSeconds: 0 });
    await stack.up(database.program({ storageClassName }));
    await database.expectOn(storageClassName, "1Gi");
    expect(await shell(database.volume(), "cat last-word")).toBe("written\n");
  },
);

databaseScenario(
  "a replica that is scaled down and up while it is fenced keeps its claim, and a deleted namespace lets a destroy end",
  { kind: "StatefulSet" },
  async (database) => {
    const { namespace } = database;
    const [stack, storageClassName] = [new Driver(), await createLoopClass()];
    const evicts = ({ path }: { path: string }) => path.includes("/eviction");
    const edit = (spec: object) => kube.patch("StatefulSet", "db", { spec }, namespace);
    await edit({ persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } });
    await kill(stack, database.program({ storageClassName }), evicts);
    await edit({ replicas: 0 });
    await soon(async () =>
      expect((await database.claims())[0].metadata.ownerReferences).toMatchObject([{ kind: "Pod" }]),
    );
    await edit({ replicas: 1 });
    await stack.up(database.program({ storageClassName }));
    await database.expectOn(storageClassName, "1Gi");

    await kill(stack, database.program({ storageClassName: "standard" }), evicts);
    await kube.delete("Namespace", namespace);
    await stack.destroy();
    await soon(async () => expect(await kube.find("Namespace", namespace)).toBeUndefined());
    const left = (await database.disks()).filter(({ spec }) => spec.claimRef.name === "data-db-0");
    expect(left.map(({ spec, status }) => [spec.persistentVolumeReclaimPolicy, status.phase])).toEqual(
      Array(2).fill(["Retain", "Released"]),
    );
  },
);

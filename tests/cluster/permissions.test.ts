// Each role is enough for its job, and a missing right is a refusal that names it. `npm run test:faults` proves that
// the roles have no right to spare.

import { Site } from "../faults/etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { WORKLOADS } from "../faults/resources";
import { runBy } from "../faults/roles/job";
import { JOBS } from "../faults/roles/jobs";
import { server } from "../faults/server-world";
import { cli, declaredIn } from "../support/cli";
import { createUser, kube, unique } from "../support/cluster";
import type { Program } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { scenario } from "../support/lockserver";
import { EARLIER_PREVIEW, ETCD_ROLES, holderOf, roleNames, roleOf, without } from "../support/roles";
import { createClass, expectLive, storageClass } from "../support/storage-class";

test("examples/rbac/preview.yaml only reads, and opens no Secret, log or port-forward", () => {
  const rights = [...roleOf("preview").rights.keys()];
  expect(rights.filter((right) => !/^(get|list) \w+$/.test(right) || right.endsWith("secrets"))).toEqual([]);
  expect(rights).toEqual(expect.arrayContaining([...EARLIER_PREVIEW.rights.keys()]));
});

test.each(roleNames())("every right in examples/rbac/%s.yaml has a job that needs it", (role) => {
  const needed = JOBS.filter((job) => job.role === role).flatMap(({ needs = {} }) => Object.keys(needs));
  expect(new Set(needed)).toEqual(new Set(roleOf(role).rights.keys()));
});

let reader: { env: Record<string, string> };
beforeAll(async () => {
  reader = { env: await holderOf([EARLIER_PREVIEW]) };
});

/** A step whose change is also previewed under the earlier read-only role. */
async function previewedStep(stack: Driver, program: Program, changes: Record<string, string>, verify: () => unknown) {
  expect((await stack.preview(program, { ...reader, refresh: true })).changes).toEqual(changes);
  return step(stack, program, changes, verify);
}

test.concurrent("classes.yaml adopts, updates, replaces, renames and deletes a class", async () => {
  const stack = new Driver({ env: await holderOf(["classes"]) });
  const [name, renamed] = [unique("class"), unique("class")];
  await createClass(kube, name);
  const change = (action: string, args: any) =>
    previewedStep(stack, { sc: storageClass({ metadata: { name }, ...args }) }, { sc: action }, () =>
      expectLive(kube, args.metadata?.name ?? name, args),
    );
  await change("create", { adopt: true });
  await change("update", { allowVolumeExpansion: true });
  await change("replace", { reclaimPolicy: "Retain" });
  await change("replace", { metadata: { name: renamed } });
  await stack.destroy();
  expect([await kube.find("StorageClass", name), await kube.find("StorageClass", renamed)]).toEqual([
    undefined,
    undefined,
  ]);
});

test.concurrent.each([ETCD_LOCKSERVER, VITESS_LOCKSERVER, ETCD_CLUSTER])(
  "$type: the roles serve a whole life",
  async (subject) => {
    const site = await Site.prepare(subject);
    const stack = new Driver({ env: await holderOf(ETCD_ROLES, site.namespace) });
    const change = (action: string, settings: any, value: "precious" | "") =>
      previewedStep(
        stack,
        site.program({ volumeRetention: "Delete", ...settings }, { customTimeouts: undefined }),
        { etcd: action },
        () => site.expectRunning({ size: settings.size, value }),
      );
    try {
      const env = await holderOf([without("etcd", "delete pods", "get pods/portforward"), "volumes"], site.namespace);
      for (const command of ["preview", "up"] as const) {
        const refusal = await failure(stack, command, site.program(), { env });
        for (const right of ['"delete" on "pods"', '"get" on "pods/portforward"', '"patch" on "persistentvolumes"'])
          expect(refusal).toMatch(right);
      }
      await site.expectOnly([]);

      await change("create", { size: "10Gi" }, "");
      await site.fill();
      await change("update", { size: "20Gi", rolled: true }, "precious");
      await change("replace", { size: "9Gi" }, "");

      const misspelt = site.program({ storageClassName: "no-such-class", volumeRetention: "Delete", size: "9Gi" });
      expect((await stack.preview(misspelt)).warnings()).toMatch('"no-such-class", which does not exist');

      await stack.up(site.program({ size: "9Gi" }));
      await expectEmptyPlan(stack);
      const claimUids = await site.claimUids();
      await stack.destroy();
      await site.expectOnly(claimUids);
    } finally {
      await site.remove();
    }
  },
);

scenario(
  "etcd.yaml has what TLS and snapshots need, and a read-only role sees no false drift",
  { replicas: 1, volumeRetention: "Delete", tls: {} },
  async ({ lockserver: { namespace }, stack, program, className }) => {
    const holding = async (...lacked: string[]) => ({
      env: await holderOf([without("etcd", ...lacked), "volumes", "patch-volumes"], namespace),
    });
    const namesOf = async (kind: "Secret" | "CronJob") =>
      (await kube.list(kind, namespace))
        .map(({ metadata }) => metadata?.name)
        .filter((name) => name?.startsWith("topo"));
    const volumeClaimTemplate = { storageClassName: className, resources: { requests: { storage: "1Gi" } } };
    const backup = { schedule: "0 0 1 1 *", volumeClaimTemplate };
    const first = program({ backup });

    expect(await failure(stack, "up", first, await holding("get secrets", "list secrets"))).toMatch(
      `"get" and "list" on "secrets" (API group core) in the namespace "${namespace}"`,
    );
    expect(await failure(stack, "up", first, await holding("create cronjobs", "create jobs"))).toMatch(
      /"create" on "cronjobs".*\n.*"create" on "jobs"/,
    );
    expect(await kube.list("PersistentVolumeClaim", namespace)).toEqual([]);

    const deployer = await holding();
    const change = async (action: string, settings: any, secrets: string[]) => {
      const preview = await stack.preview(program(settings), { ...reader, refresh: true });
      expect(preview.changes).toEqual({ topo: action });
      expect(preview.warnings()).toMatch("its certificates were not checked");
      expect((await stack.up(program(settings), deployer)).changes).toEqual({ topo: action });
      expect([await namesOf("Secret"), await namesOf("CronJob")]).toEqual([secrets, ["topo-backup"]]);
      expect((await stack.refresh(reader)).drift).toEqual({});
      await expectEmptyPlan(stack, reader);
    };
    const secretsOf = (ca: number) => [`topo-ca-${ca}`, "topo-client-tls", `topo-peer-${ca}`, `topo-server-${ca}`];
    await change("create", { backup }, secretsOf(1));
    const second = { backup: { ...backup, keep: 2 }, tls: { caGeneration: 2 } };
    await change("update", second, secretsOf(2));

    // A restore of the snapshot that a discard has saved runs every kind of Job.
    const { metadata } = await kube.get("PersistentVolumeClaim", "data-topo-0", namespace);
    await change("replace", { ...second, size: "9Gi" }, secretsOf(2));
    const restoreFrom = { claimName: "topo-backup", file: `topo-before-${metadata?.uid?.slice(0, 8)}.db` };
    await change("replace", { ...second, size: "9Gi", restoreFrom }, secretsOf(2));

    await stack.destroy(deployer);
    expect([await namesOf("Secret"), await namesOf("CronJob")]).toEqual([[], []]);
  },
);

test.concurrent("a role that names its class and may not list is refused, and nothing is written", async () => {
  const name = unique("class");
  const storageClasses = { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"] };
  const named = { ...storageClasses, resourceNames: [name], verbs: ["get", "patch", "delete"] };
  const { kubeconfig } = await createUser([{ ...storageClasses, verbs: ["create"] }, named]);
  const stack = new Driver({ env: { KUBECONFIG: kubeconfig } });
  expect(await failure(stack, "up", { [name]: storageClass() })).toMatch('"list" on "storageclasses"');
  expect(await kube.find("StorageClass", name)).toBeUndefined();
});

test.concurrent("StatefulSetVolumes writes nothing if it could not find its copy of the StatefulSet again", async () => {
  const { stack, program, namespace, cleanUp } = await WORKLOADS.StatefulSetVolumes.create(server);
  try {
    const roles = [without("statefulset-volumes", "list controllerrevisions"), "volumes"];
    const blind = runBy(await holderOf(roles, namespace), stack);
    expect(await failure(blind, "up", program)).toMatch('lack the permission "list" on "controllerrevisions"');
    const claims = await kube.list("PersistentVolumeClaim", namespace);
    expect(claims.map(({ spec }) => spec.resources.requests.storage)).toEqual(["1Gi", "1Gi"]);
  } finally {
    await cleanUp();
  }
});

test.concurrent("preview.yaml imports a class", async () => {
  const name = unique("class");
  await createClass(kube, name);
  const { code, stdout } = await cli(["import", name], "", await holderOf(["preview"]));
  expect([code, Object.keys(declaredIn(stdout))]).toEqual([0, [name]]);
});

test.concurrent("preview.yaml has every list that the doctor makes", async () => {
  const { stdout } = await cli(["doctor", "--json", "--namespace", "default"], "", await holderOf(["preview"]));
  expect(JSON.parse(stdout).unreadable).toEqual([]);
});

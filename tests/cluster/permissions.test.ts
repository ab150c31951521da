// Each role is enough for its job, with no other right. Where release 0.1.0 has a role, that one is tried, since
// users have bound it. `npm run test:faults` proves that today's roles have no right to spare.

import { Site } from "../faults/etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { WORKLOADS } from "../faults/resources";
import { runBy } from "../faults/roles/job";
import { JOBS } from "../faults/roles/jobs";
import { server } from "../faults/server-world";
import { cli, declaredIn } from "../support/cli";
import { createUser, grant, kube, unique } from "../support/cluster";
import type { Program } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { scenario } from "../support/lockserver";
import { hurried } from "../support/platform";
import { envWithRoles, RELEASED, roleNames, roleOf } from "../support/roles";
import { createClass, expectLive, storageClass } from "../support/storage-class";

/** That release granted `get pods` and never used it. Its roles are tried without, so that they stand for today's too. */
function rulesOf(role: string) {
  const { rights } = roleOf(role, RELEASED);
  rights.delete("get pods");
  return [...rights.values()];
}

test.each(roleNames(RELEASED))("examples/rbac/%s.yaml grants all that the released role is tried with", (role) => {
  expect([...roleOf(role).rights.values()]).toEqual(expect.arrayContaining(rulesOf(role)));
});

test.each(roleNames())("every right in examples/rbac/%s.yaml has a job that needs it", (role) => {
  const needed = JOBS.filter((job) => job.role === role).flatMap(({ needs = {} }) => Object.keys(needs));
  expect(new Set(needed)).toEqual(new Set(roleOf(role).rights.keys()));
});

/** The environment of a user who has the role, in one namespace or everywhere. */
async function holderOf(role: string, namespace?: string) {
  const { subject, kubeconfig } = await createUser();
  await grant(subject, rulesOf(role), { namespace });
  return { subject, env: { KUBECONFIG: kubeconfig } };
}

/** A step whose change is also previewed under the read-only role. */
async function previewedStep(stack: Driver, program: Program, changes: Record<string, string>, verify: () => unknown) {
  const { env } = await holderOf("preview");
  expect((await stack.preview(program, { env, refresh: true })).changes).toEqual(changes);
  return step(stack, program, changes, verify);
}

test.concurrent("storage-class.yaml adopts, updates, replaces, renames and deletes a class", async () => {
  const stack = new Driver(await holderOf("storage-class"));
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

test.concurrent.each([
  ["etcd-lockserver", ETCD_LOCKSERVER],
  ["vitess-lockserver", VITESS_LOCKSERVER],
  ["etcd-cluster", ETCD_CLUSTER],
])("%s.yaml, bound in one namespace, serves a whole life", async (role, subject) => {
  const site = await Site.prepare(subject);
  const holder = await holderOf(role, site.namespace);
  const stack = hurried(new Driver(holder));
  const change = (action: string, settings: any, value: "precious" | "") =>
    previewedStep(
      stack,
      site.program({ volumeRetention: "Delete", ...settings }, { customTimeouts: undefined }),
      { etcd: action },
      () => site.expectRunning({ size: settings.size, value }),
    );
  try {
    const { up } = await change("create", { size: "10Gi" }, "");
    expect(up.warnings()).toMatch("its storage was not checked, which needs the right to list storageclasses");
    await site.fill();
    await change("update", { size: "20Gi", rolled: true }, "precious");
    await change("replace", { size: "9Gi" }, "");

    await grant(holder.subject, rulesOf("checks"));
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
});

scenario(
  "etcd-tls.yaml and etcd-snapshots.yaml add what TLS and snapshots need, and preview.yaml sees no false drift",
  { replicas: 1, volumeRetention: "Delete", tls: {} },
  async ({ lockserver: { namespace }, stack, program, className }) => {
    const holding = async (...roles: string[]) => ({
      env: await envWithRoles(namespace, ...roles.map((role) => `examples/rbac/${role}.yaml`)),
    });
    const namesOf = async (kind: "Secret" | "CronJob") =>
      (await kube.list(kind, namespace))
        .map(({ metadata }) => metadata?.name)
        .filter((name) => name?.startsWith("topo"));
    const volumeClaimTemplate = { storageClassName: className, resources: { requests: { storage: "1Gi" } } };
    const backup = { schedule: "0 0 1 1 *", volumeClaimTemplate };
    const first = program({ backup });

    expect(await failure(stack, "up", first, await holding("etcd-lockserver", "etcd-snapshots"))).toMatch(
      `lack "get" and "list" on "secrets" in the namespace "${namespace}"`,
    );
    expect(await failure(stack, "up", first, await holding("etcd-lockserver", "etcd-tls"))).toMatch(
      /may not read "(cron)?jobs" and "(cron)?jobs" \(API group batch\)/,
    );
    expect(await kube.list("PersistentVolumeClaim", namespace)).toEqual([]);

    const deployer = await holding("etcd-lockserver", "etcd-tls", "etcd-snapshots");
    const reader = await holding("preview");
    const change = async (action: string, settings: any, secrets: string[]) => {
      const preview = await stack.preview(program(settings), { ...reader, refresh: true });
      expect(preview.changes).toEqual({ topo: action });
      expect(preview.warnings()).toMatch("its certificates were not checked");
      expect(preview.warnings()).not.toMatch("its snapshots were not checked");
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

test.concurrent("a role that names its class replaces it, unless others' labels need a note that it cannot read", async () => {
  const name = unique("class");
  const storageClasses = { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"] };
  const named = { ...storageClasses, resourceNames: [name], verbs: ["get", "patch", "delete"] };
  const { kubeconfig } = await createUser([{ ...storageClasses, verbs: ["create"] }, named]);
  const stack = new Driver({ env: { KUBECONFIG: kubeconfig } });
  const program = (reclaimPolicy: string) => ({ [name]: storageClass({ reclaimPolicy }) });
  await stack.up(program("Delete"));
  await step(stack, program("Retain"), { [name]: "replace" }, () =>
    expectLive(kube, name, { reclaimPolicy: "Retain" }),
  );

  const before = await kube.patch("StorageClass", name, { metadata: { labels: { theirs: "kept" } } });
  expect(await failure(stack, "up", program("Delete"))).toMatch(/kube-storage-swap-.+ lack the permission "get"/);
  const classes = (await kube.list("StorageClass")).filter((one) => JSON.stringify(one).includes(stack.project));
  expect(classes.map(({ metadata }) => metadata)).toEqual([before.metadata]);
  await kube.delete("StorageClass", name);
});

test.concurrent("StatefulSetVolumes writes nothing if it could not find its copy of the StatefulSet again", async () => {
  const { stack, program, namespace, cleanUp } = await WORKLOADS.StatefulSetVolumes.create(server);
  try {
    const { rights } = roleOf("statefulset-volumes");
    rights.delete("list controllerrevisions");
    const blind = runBy({ KUBECONFIG: (await createUser([...rights.values()])).kubeconfig }, stack);
    expect(await failure(blind, "up", program)).toMatch('lack the permission "list" on "controllerrevisions"');
    const claims = await kube.list("PersistentVolumeClaim", namespace);
    expect(claims.map(({ spec }) => spec.resources.requests.storage)).toEqual(["1Gi", "1Gi"]);
  } finally {
    await cleanUp();
  }
});

test.concurrent("import.yaml imports a class", async () => {
  const name = unique("class");
  await createClass(kube, name);
  const { code, stdout } = await cli(["import", name], "", (await holderOf("import")).env);
  expect([code, Object.keys(declaredIn(stdout))]).toEqual([0, [name]]);
});

test.concurrent("doctor.yaml leaves no check out", async () => {
  const { stdout } = await cli(["doctor", "--json", "--namespace", "default"], "", (await holderOf("doctor")).env);
  expect(JSON.parse(stdout).unreadable).toEqual([]);
});

// Each role is enough for its job, with no other right. The roles are those of release 0.1.0, which users have bound.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { Site } from "../faults/etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { cli, declaredIn, fixture } from "../support/cli";
import { createUser, grant, kube, unique } from "../support/cluster";
import type { Program } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan, step } from "../support/lifecycle";
import { createClass, expectLive, storageClass } from "../support/storage-class";

const RELEASED = fixture("format-1/rbac");
const EXAMPLES = join(__dirname, "../../examples/rbac");

const rulesOf = (role: string, folder = RELEASED) => parse(readFileSync(join(folder, `${role}.yaml`), "utf8")).rules;

test.each(readdirSync(RELEASED))("examples/rbac/%s grants all that it did in that release", (file) => {
  const rightsIn = (folder: string) =>
    rulesOf(file.replace(".yaml", ""), folder).flatMap(({ apiGroups, resources, verbs }) =>
      apiGroups.flatMap((group) => resources.flatMap((kind) => verbs.map((verb) => `${verb} ${group}/${kind}`))),
    );
  expect(rightsIn(EXAMPLES)).toEqual(expect.arrayContaining(rightsIn(RELEASED)));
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
  const stack = new Driver(holder);
  const change = (action: string, settings: any, value: "precious" | "") =>
    previewedStep(stack, site.program({ volumeRetention: "Delete", ...settings }), { etcd: action }, () =>
      site.expectRunning({ size: settings.size, value }),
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

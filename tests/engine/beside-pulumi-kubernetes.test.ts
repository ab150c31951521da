// These need the plugin of @pulumi/kubernetes, which KUBE_STORAGE_KUBERNETES_PLUGIN names.
import { mkdirSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { installKubernetesPlugin, KUBERNETES_PLUGIN } from "../../dev/kubernetes-plugin";
import { cli, declaredIn } from "../support/cli";
import { kube, sandbox, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { useExample } from "../support/example";
import { ForeignSet } from "../support/foreign-set";
import { expectEmptyPlan } from "../support/lifecycle";
import { withSource } from "../support/source";
import { uidOf } from "../support/storage-class";

const withK8s = (stack: Stack, source: string) =>
  withSource(
    stack,
    `const k8s = require("@pulumi/kubernetes");
    const { StatefulSetVolumes } = require("pulumi-kube-storage");
    ${source}`,
  );

async function reportOn(stack: Stack, ...flags: string[]) {
  const { stdout } = await stack.preview(undefined, { refresh: true, flags: ["--show-replacement-steps"] });
  const { code, stdout: json } = await cli(["report", "--format", "json", ...flags], stdout);
  const { resources } = JSON.parse(json);
  const about = (name: string) => resources.find(({ urn }) => urn.startsWith("urn:") && urn.endsWith(name));
  return { code, json, resources, about };
}

function chartOf(stack: Stack, manifest: object) {
  const chart = join(stack.dir, "chart");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0\n");
  writeFileSync(join(chart, "templates/db.yaml"), JSON.stringify(manifest));
  return JSON.stringify(chart);
}

(KUBERNETES_PLUGIN ? describe : describe.skip)("beside the plugin of @pulumi/kubernetes", () => {
  beforeAll(() => installKubernetesPlugin(sandbox));

  test("the mixed example runs, a replace of its class leaves the claim alone, and the report sees its deletes", async () => {
    const stack = new Stack();
    useExample(stack, "mixed", {});
    await stack.setConfig("kubeconfig", await readFile(sandbox.kubeconfig, "utf8"), { secret: true });
    await stack.up();
    const { name, namespace } = stack.outputs("uploads").metadata;
    const claim = () => kube.get("PersistentVolumeClaim", name, namespace);
    const { metadata, spec } = await claim();
    expect(spec?.storageClassName).toBe("gp3");
    expect(stack.stateText()).not.toContain(sandbox.token);
    await expectEmptyPlan(stack);

    const program = join(stack.dir, "index.js");
    writeFileSync(program, (await readFile(program, "utf8")).replace('type: "gp3"', 'type: "io2"'));
    expect((await stack.preview()).changes).toEqual({ gp3: "replace" });
    expect((await stack.up()).changes).toEqual({ gp3: "replace" });
    expect((await kube.get("StorageClass", "gp3")).parameters?.type).toBe("io2");
    expect((await claim()).metadata?.uid).toBe(metadata?.uid);

    writeFileSync(program, "");
    const report = await reportOn(stack, "--fail-on", "data-loss");
    expect(report.code).toBe(3);
    expect(report.about("::uploads")).toMatchObject({ action: "delete", dataLoss: true });
    expect(report.about("::shop")).toMatchObject({
      dataLoss: true,
      notes: [expect.stringContaining(`PersistentVolumeClaim ${namespace}/${name}`)],
    });
    expect(report.about("::gp3")).toMatchObject({ action: "delete", dataLoss: false });
    expect(report.about("::cluster")).toMatchObject({ action: "forget" });
    expect(report.json).not.toContain(sandbox.token);
    await stack.destroy();
    expect(await uidOf(kube, "gp3")).toBeUndefined();
  });

  describe("moving a class over", () => {
    const theirs = (stack: Stack, options = {}) =>
      withK8s(stack, `new k8s.storage.v1.StorageClass("fast", { provisioner }, ${JSON.stringify(options)});`);
    const ours = (stack: Stack, name: string, more = "") =>
      withK8s(stack, `new StorageClass("fast", { metadata: { name: "${name}" }, provisioner, adopt: true, ${more} });`);

    test("with retainOnDelete applied first, the class keeps its UID and is then ours to change", async () => {
      const stack = new Stack();
      await theirs(stack).up();
      const { metadata, provisioner } = stack.outputs("fast");
      const { name, uid } = metadata;
      await theirs(stack, { retainOnDelete: true }).up();
      const printed = await cli(["import", name], "", sandbox.env);
      expect(printed.stdout + printed.stderr).toContain("Apply retainOnDelete: true");
      expect(declaredIn(printed.stdout)[name]).toMatchObject({ adopt: true, provisioner });

      const report = await reportOn(ours(stack, name), "--fail-on", "delete");
      expect(report.resources.map(({ action }) => action)).toEqual(expect.arrayContaining(["adopt", "forget"]));
      expect(report.code).toBe(0);
      await stack.up();
      await expectEmptyPlan(stack);
      await ours(stack, name, "allowVolumeExpansion: true").up();
      expect(await kube.get("StorageClass", name)).toMatchObject({ metadata: { uid }, allowVolumeExpansion: true });
      await stack.destroy();
    });

    test("without it, the report stops the update, and a refresh brings back a class that was deleted", async () => {
      const stack = new Stack();
      await theirs(stack).up();
      const { name } = stack.outputs("fast").metadata;
      const report = await reportOn(ours(stack, name), "--fail-on", "delete");
      expect(report.code).toBe(3);
      expect(report.json).toContain(`This deletes StorageClass ${name}, which the same update adopts.`);

      await stack.up();
      expect(await uidOf(kube, name)).toBeUndefined();
      await stack.up(undefined, { refresh: true });
      expect(await uidOf(kube, name)).toBeDefined();
      await stack.destroy();
    });
  });

  describe("StatefulSetVolumes", () => {
    const volumes = (set: ForeignSet, size: string) =>
      `const volumes = new StatefulSetVolumes("volumes", ${JSON.stringify(set.program({ data: size }).volumes.args)});`;
    async function expectGrown(set: ForeignSet, stack: Stack, before: { pods: unknown; claims: unknown }) {
      await set.settled();
      expect(await set.identity()).toMatchObject({ pods: before.pods, claims: before.claims });
      expect(await set.capacities()).toEqual({ "data-db-0": "2Gi", "data-db-1": "2Gi" });
      expect(await set.templates()).toEqual(["2Gi"]);
      await expectEmptyPlan(stack);
    }

    test("grows a StatefulSet that the plugin would replace, and the plugin can still update it", async () => {
      const [set, stack] = [await ForeignSet.prepare(), new Stack()];
      const declared = (size: string, options = "{}", spec = {}) =>
        `new k8s.apps.v1.StatefulSet("db", ${JSON.stringify(set.manifest({ data: size }, spec))}, ${options});`;
      await withK8s(stack, declared("1Gi")).up();
      await set.settled();
      const before = await set.identity();
      expect((await withK8s(stack, declared("2Gi")).preview()).changes).toEqual({ db: "replace" });

      const ignoring = '{ ignoreChanges: ["spec.volumeClaimTemplates"], dependsOn: volumes }';
      await withK8s(stack, volumes(set, "2Gi") + declared("1Gi", ignoring)).up();
      await expectGrown(set, stack, before);
      const later = await withK8s(stack, volumes(set, "2Gi") + declared("1Gi", ignoring, { replicas: 3 })).up();
      expect(later.changes).toEqual({ db: "update" });
      expect(await set.capacities()).toMatchObject({ "data-db-2": "2Gi" });
      await stack.destroy();
    });

    test("grows the StatefulSet of a Helm release, whose uninstall the report counts as data loss", async () => {
      const [set, stack] = [await ForeignSet.prepare(), new Stack()];
      const chart = chartOf(stack, set.manifest({ data: "{{ .Values.size }}" }));
      const name = unique("db");
      const program = (size: string) =>
        withK8s(
          stack,
          `${volumes(set, size)}
          const args = { name: "${name}", namespace: "${set.namespace}", chart: ${chart}, values: { size: "${size}" } };
          new k8s.helm.v3.Release("release", args, { dependsOn: volumes });`,
        );
      await program("1Gi").up();
      await set.settled();
      const before = await set.identity();
      expect((await program("2Gi").up()).changes).toEqual({ volumes: "update", release: "update" });
      await expectGrown(set, stack, before);
      expect((await reportOn(withK8s(stack, ""))).about("::release")).toMatchObject({
        dataLoss: true,
        notes: [expect.stringContaining(`StatefulSet ${set.namespace}/db`)],
      });
      await stack.destroy();
    });
  });
});

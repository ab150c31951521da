// fixtures/format-1 holds programs, and the state and cluster objects that release 0.1.0 wrote for them. Every later
// release has to open them whole, so never write them anew: a new format gets a folder of its own.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { stubFor } from "../../provider/pulumi/program/stub";
import { cli, fixture } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { Stack } from "../support/engine";
import { Etcd, isReady } from "../support/etcd";
import { expectEmptyPlan } from "../support/lifecycle";
import { startOperators } from "../support/operators";

// One test runs some fifteen pulumi commands.
jest.setTimeout(600_000);

const NAMESPACE = "fixture-namespace";
const NO_CLUSTER = { KUBECONFIG: fixture("no-such-kubeconfig") };

/** A fixture, with what belongs to one cluster (UIDs, namespace, fingerprint) exchanged for this one's. */
function read(name: string, exchanged = new Map<string, string>()) {
  const text = readFileSync(fixture(`format-1/${name}.json`), "utf8");
  return JSON.parse([...exchanged].reduce((result, [from, to]) => result.replaceAll(from, to), text));
}

const oursIn = (state) => state.deployment.resources.filter(({ type }) => type.includes("kube-storage:"));
const projectOf = (state): string => state.deployment.resources[0].urn.split("::")[1];

/** As format 1 took it: the start of a digest of the CA's certificate. */
function fingerprint() {
  const body = sandbox.ca.cert.replace(/-----[A-Z ]+-----|\s/g, "");
  return createHash("sha256").update(body).digest("hex").slice(0, 16);
}

/** A claim that was still growing is bound at its capacity first, and then asks for more. */
async function restoreObject({ kind, metadata, status, ...object }: any) {
  const { name, namespace } = metadata;
  const { resources } = object.spec ?? {};
  const grows = status?.capacity && status.capacity.storage !== resources.requests.storage;
  if (grows) object.spec = { ...object.spec, resources: { ...resources, requests: status.capacity } };
  const created: any = await kube.create(kind, { ...object, metadata: { ...metadata, uid: undefined } });
  if (grows) await eventually(() => kube.patch(kind, name, { spec: { resources } }, namespace));
  return created.metadata.uid as string;
}

/** Puts a folder's objects into the cluster and its state into a stack, and waits for the members that can start. */
async function restore(folder: string, readyMembers: number) {
  const site = await startOperators();
  const { namespace } = site;
  const exchanged = new Map([[NAMESPACE, namespace]]);
  const objects = read(`${folder}/objects`, exchanged);
  for (const object of objects) exchanged.set(object.metadata.uid, await restoreObject(object));
  exchanged.set(oursIn(read(`${folder}/state`))[0].outputs.__state.cluster, fingerprint());
  const state = read(`${folder}/state`, exchanged);
  const stack = new Stack({ project: projectOf(state) });
  await stack.import(state);
  await eventually(async () => expect((await kube.list("Pod", namespace)).filter(isReady)).toHaveLength(readyMembers));

  const uids = async (kind: "Pod" | "PersistentVolumeClaim") =>
    Object.fromEntries((await kube.list(kind, namespace)).map(({ metadata }) => [metadata?.name, metadata?.uid]));
  const identity = async () => ({ pods: await uids("Pod"), claims: await uids("PersistentVolumeClaim") });
  return { site, namespace, stack, objects, identity, program: read(`${folder}/program`, exchanged) };
}

const restartedSince = (earlier, { pods }) => Object.keys(pods).filter((name) => pods[name] !== earlier.pods[name]);

const each = (program: object, action: string) => Object.fromEntries(Object.keys(program).map((key) => [key, action]));

test("the stub's text is the one in state", () => {
  const stubs = oursIn(read("state")).map(({ type, outputs }) => [type.split(":").at(-1), outputs.__provider]);
  expect(stubs.map(([type]) => type).sort()).toEqual([
    "EtcdCluster",
    "EtcdLockserver",
    "StorageClass",
    "VitessLockserver",
  ]);
  for (const [type, stub] of stubs) expect(stubFor(type)).toBe(stub);
});

/** The one update that carries the retention to the claims and their disks, and gives a lockserver its new pods. */
const UPGRADE = { plain: "update", vitess: "update", store: "update" };

test.concurrent("its class previews as unchanged, without a cluster", async () => {
  const state = read("state");
  const stack = new Stack({ project: projectOf(state), env: NO_CLUSTER });
  await stack.import(state);
  const flags = [`--target=${oursIn(state)[0].urn}`];
  expect((await stack.preview(read("program"), { flags })).changes).toEqual({});
});

test.concurrent("its stack plans one update, which restarts only the lockserver, and is updated, replaced and destroyed", async () => {
  const { site, namespace, stack, objects, identity, program } = await restore(".", 5);
  const released = await stack.export();
  const original = await identity();
  const etcds = await Promise.all(
    ["plain-0", "vitess-1", "store-0"].map(
      async (name) => new Etcd([`${(await kube.get("Pod", name, namespace)).status?.podIP}:2379`]),
    ),
  );
  await Promise.all(etcds.map((etcd) => etcd.put("key", "precious")));

  const preview = await stack.preview(program, { refresh: true });
  expect([preview.changes, preview.warnings("plain")]).toEqual([
    UPGRADE,
    expect.stringMatching("only member restarts"),
  ]);
  expect((await stack.up()).changes).toEqual(UPGRADE);
  const before = await identity();
  expect(restartedSince(original, before)).toEqual(["plain-0"]);
  expect(before.claims).toEqual(original.claims);
  expect((await stack.preview(program, { env: NO_CLUSTER })).changes).toEqual({});
  expect((await stack.refresh({ flags: ["--expect-no-changes"] })).drift).toEqual({});
  expect(await identity()).toEqual(before);

  // Each of the next commands has to meet the state as that release left it.
  await stack.import(released);
  program.class.args.mountOptions = ["noatime", "discard"];
  program.plain.args.dataVolumeClaimTemplate.resources.requests.storage = "30Gi";
  program.vitess.args.dataVolumeClaimTemplate.resources.requests.storage = "30Gi";
  program.store.args.storageSpec.volumeSizeRequest = "30Gi";
  for (const { args } of Object.values<any>(program)) args.metadata.labels = { tier: "faster" };
  expect((await stack.up(program)).changes).toEqual(each(program, "update"));
  const claims = await kube.list("PersistentVolumeClaim", namespace);
  expect(claims.map(({ status }) => status?.capacity?.storage)).toEqual(Array(5).fill("30Gi"));
  expect((await kube.get("StorageClass", "format-one")).mountOptions).toEqual(["noatime", "discard"]);
  expect(await identity()).toEqual(before);
  await expectEmptyPlan(stack);

  await stack.import(released);
  const flags = oursIn(released).map(({ urn }) => `--replace=${urn}`);
  expect((await stack.up(program, { flags })).changes).toEqual(each(program, "replace"));
  expect(await identity()).toEqual(before);
  expect(await Promise.all(etcds.map((etcd) => etcd.get("key")))).toEqual(Array(3).fill("precious"));

  await stack.destroy();
  for (const { kind, metadata } of objects)
    expect(await kube.find(kind, metadata.name, metadata.namespace)).toBeUndefined();
  await site.stop();

  // The class has one name in the whole cluster, so this cannot be a test of its own that runs at the same time.
  const untouched = await restore(".", 5);
  const { claims: kept } = await untouched.identity();
  // Until the update, the consent is in the state alone, and that deletes no claim.
  expect((await untouched.stack.destroy()).warnings()).toMatch('"Delete" in the state, but not on its claims');
  expect((await untouched.identity()).claims).toEqual(kept);
  for (const { kind, metadata } of untouched.objects.filter((object) => object.kind !== "PersistentVolumeClaim"))
    expect(await kube.find(kind, metadata.name, metadata.namespace)).toBeUndefined();
  await untouched.site.stop();
});

// `class` and `renamed` were renamed by alias. `flagged` and `flagged-vitess` have a secret flag and compact by "1h".
// The last update timed out: it grew `growing` under Delete, and set Delete on `consenting` and `consenting-store`.
test.concurrent("its state after renames and failed updates loses no claim, and restarts each lockserver once", async () => {
  const SECRET = "73519246";
  const { site, namespace, stack, identity, program } = await restore("eventful", 7);
  const before = await identity();
  // Its duration never compacted as it was meant to, so the program has to say which mode it wants.
  expect((await stack.preview(program, { mayFail: true })).errors()).toMatch("Also set ETCD_AUTO_COMPACTION_MODE");
  program["flagged-vitess"].args.extraEnv.push({ name: "ETCD_AUTO_COMPACTION_MODE", value: "periodic" });
  const upgraded = { renamed: "update", flagged: "update", "flagged-vitess": "update" };
  const unfinished = { ...upgraded, growing: "update", consenting: "update", "consenting-store": "update" };
  expect((await stack.preview(program, { refresh: true })).changes).toEqual(unfinished);

  const { consenting: _removed, "consenting-store": _store, ...rest } = program;
  rest.growing.args.dataVolumeClaimTemplate.resources.requests.storage = "10Gi";
  rest.growing.options = {};
  const undone = { ...upgraded, growing: "update", consenting: "delete", "consenting-store": "delete" };
  const preview = await stack.preview(rest);
  const report = await cli(["report", "--format", "json"], preview.stdout);
  expect(preview.changes).toEqual(undone);
  expect((await stack.up(rest)).changes).toEqual(undone);
  const { pods, claims } = await identity();
  const forTheMode = ["flagged-vitess-1", "flagged-vitess-2", "flagged-vitess-3"];
  expect(restartedSince(before, { pods })).toEqual(["flagged-0", ...forTheMode, "growing-0", "renamed-0"]);
  expect(Object.keys(before.pods).filter((name) => !pods[name])).toEqual(["consenting-0", "consenting-store-0"]);
  expect(claims).toEqual(before.claims);

  for (const name of ["flagged", "flagged-vitess"]) rest[name].args.metadata.labels = { tier: "topology" };
  const { changes, output } = await stack.up(rest, { replace: ["class", "renamed"] });
  expect(changes).toEqual({ class: "replace", renamed: "replace", flagged: "update", "flagged-vitess": "update" });
  expect(await identity()).toEqual({ pods, claims: before.claims });
  expect((await stack.preview(rest, { refresh: true })).changes).toEqual({});
  expect((await kube.get("Pod", "flagged-0", namespace)).spec?.containers[0].args?.join()).toContain(SECRET);
  expect(stack.stateText() + output + report.stdout).not.toContain(SECRET);
  await site.stop();
  await kube.delete("StorageClass", "format-one-stalling");
  // Unfinished state of format 1 counts as holding no consent, so the update of `growing` gives it anew.
  const losses = JSON.parse(report.stdout).resources.filter(({ dataLoss }) => dataLoss);
  expect(losses.map(({ urn, dataLossKind }) => [urn.split("::").at(-1), dataLossKind])).toEqual([
    ["growing", "consent"],
  ]);
});

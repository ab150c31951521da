// fixtures/format-1 holds a program, and the state and cluster objects that release 0.1.0 wrote for it. Every later
// release has to open them whole, so never write them anew: a new format gets a folder of its own.
import { readFileSync } from "node:fs";
import { Connection } from "../../provider/kube/connection";
import { stubFor } from "../../provider/pulumi/program/stub";
import { fixture } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { Stack } from "../support/engine";
import { isReady } from "../support/etcd";
import { startOperators } from "../support/operators";

const PROJECT = "format-1";
const NAMESPACE = "fixture-namespace";

/** A fixture, with what belongs to one cluster (UIDs, namespace, fingerprint) exchanged for this one's. */
function read(name: string, exchanged = new Map<string, string>()) {
  const text = readFileSync(fixture(`format-1/${name}.json`), "utf8");
  return JSON.parse([...exchanged].reduce((result, [from, to]) => result.replaceAll(from, to), text));
}

const oursIn = (state) => state.deployment.resources.filter(({ type }) => type.includes("kube-storage:"));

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

test.concurrent("the state previews as unchanged, without a cluster", async () => {
  const stack = new Stack({ project: PROJECT, env: { KUBECONFIG: fixture("no-such-kubeconfig") } });
  await stack.import(read("state"));
  expect((await stack.preview(read("program"))).changes).toEqual({});
});

test.concurrent("its cluster objects refresh as unchanged, and its stub destroys them", async () => {
  const site = await startOperators();
  const { namespace } = site;
  const exchanged = new Map([[NAMESPACE, namespace]]);
  for (const { kind, metadata, ...object } of read("objects", exchanged)) {
    const created: any = await kube.create(kind, { ...object, metadata: { ...metadata, uid: undefined } });
    exchanged.set(metadata.uid, created.metadata.uid);
  }
  const { fingerprint } = await Connection.open({ kubeconfig: sandbox.kubeconfig }, {});
  exchanged.set(oursIn(read("state"))[0].outputs.__state.cluster, fingerprint);
  const [state, program] = [read("state", exchanged), read("program", exchanged)];

  // The members have to start first. Asking in this process is much quicker than asking the engine.
  const entries = oursIn(state).map(({ urn, type, ...entry }) => ({
    ...entry,
    name: urn.split("::").at(-1),
    type: type.split(":").at(-1),
  }));
  await eventually(async () => {
    expect((await kube.list("Pod", namespace)).filter(isReady)).toHaveLength(5);
    const driver = new Driver({ entries });
    await driver.refresh();
    expect(driver.entries.flatMap(({ outputs }) => outputs.incomplete ?? [])).toEqual([]);
  });

  const stack = new Stack({ project: PROJECT });
  await stack.import(state);
  expect((await stack.preview(program, { refresh: true })).changes).toEqual({});
  await stack.destroy();
  for (const { kind, metadata } of read("objects", exchanged))
    expect(await kube.find(kind, metadata.name, metadata.namespace)).toBeUndefined();
  await site.stop();
});

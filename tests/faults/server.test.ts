// The whole matrix of the classes, and a sample for the other resources that holds the model to the real API server.
import { kube } from "../support/cluster";
import { definitionOf, installDefinition } from "../support/definitions";
import { expectSameOnModel, runMatrix } from "./matrix";
import { CLASSES, operationsOf, WORKLOADS } from "./resources";
import { stopProxies } from "./server-world";
import { reported, selectionFor } from "./settings";
import { onModel, onServer } from "./stage";

const SAMPLE = 2;

beforeAll(() => installDefinition(kube, definitionOf("VolumeSnapshotClass")));
afterAll(stopProxies);

for (const [index, { name, scenario }] of operationsOf(CLASSES).entries()) {
  test(`${name}, on the server`, async () => {
    await reported(`${name}, on the server`, () => runMatrix(onServer(scenario, 8), selectionFor(index)));
  });
}

for (const [index, { name, scenario }] of operationsOf(WORKLOADS).entries()) {
  // The proxy has to read the calls to etcd, which TLS hides. The tests of TLS run this change without it.
  if (name === "EtcdLockserver turn TLS on") continue;
  test(`${name}, sampled on the server`, async () => {
    const run = () => runMatrix(onServer(scenario, SAMPLE), selectionFor(index, SAMPLE));
    const compared = await expectSameOnModel(await onModel(scenario), await reported(`${name}, sampled`, run));
    process.stdout.write(`${name}: the model makes the same writes, and ends ${compared} of these cases alike\n`);
  });
}

// A seeded sample of the fault matrix. `npm run test:faults` runs all of it.

import { STORAGE_CLASS_SCENARIOS } from "../faults/classes";
import { etcdScenarios } from "../faults/etcd";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { FAULTS } from "../faults/faults";
import { casesOf, expectAllPassed, runMatrix } from "../faults/matrix";
import { CLASSES, MOVES, operationsOf, WORKLOADS } from "../faults/resources";
import { inject, NotInjected } from "../faults/run";
import { stopProxies } from "../faults/server-world";
import { onModel, onServer } from "../faults/stage";

const SEED = 1;

afterAll(stopProxies);

const OPERATIONS = Object.keys(STORAGE_CLASS_SCENARIOS);

test.concurrent.each(OPERATIONS)("StorageClass %s meets half of the faults", async (operation) => {
  const sample = FAULTS.length / 2;
  const selection = { seed: SEED, sample, firstFault: OPERATIONS.indexOf(operation) * sample };
  expectAllPassed(await runMatrix(onServer(STORAGE_CLASS_SCENARIOS[operation], sample), selection));
});

test.concurrent.each([
  [ETCD_LOCKSERVER.type, "update", "killed after the server acted", ETCD_LOCKSERVER],
  [ETCD_LOCKSERVER.type, "replace", "dropped after the server acted, lasting", ETCD_LOCKSERVER],
  [VITESS_LOCKSERVER.type, "retain", "killed after the server acted", VITESS_LOCKSERVER],
  [ETCD_CLUSTER.type, "create", "dropped after the server acted, once", ETCD_CLUSTER],
])("%s %s meets the fault: %s", async (_type, operation, fault, subject) => {
  const firstFault = FAULTS.findIndex(({ name }) => name === fault);
  const selection = { seed: SEED, sample: 1, firstFault };
  expectAllPassed(await runMatrix(onServer(etcdScenarios(subject)[operation]), selection));
});

test.each([WORKLOADS, MOVES].flatMap(operationsOf).map((one, index) => ({ ...one, index })))(
  "$name meets three faults on the model",
  async ({ scenario, index }) => {
    expectAllPassed(await runMatrix(await onModel(scenario), { seed: SEED, sample: 3, firstFault: index * 3 }));
  },
);

test("StatefulSetVolumes gives up on a StatefulSet that changes after each copy of it", async () => {
  const only = /^concurrent writer, lasting at POST controllerrevisions/;
  const tally = await runMatrix(await onModel(WORKLOADS.StatefulSetVolumes.update), { seed: SEED, only });
  expectAllPassed(tally);
  expect(new Set(tally.passed.map(({ outcome }) => outcome))).toEqual(new Set(["failed clearly"]));
});

test.each([
  [
    "volumes get Retain after a replace that failed",
    CLASSES.StorageClass["volumes to Retain"],
    /^500, lasting at GET \S+\/class after POST/,
  ],
  [
    "volumes get Delete after a replace that was killed",
    CLASSES.StorageClass["volumes to Delete"],
    /^killed before .* at PATCH \S+-a after/,
  ],
  [
    "a failed swap keeps its note while the old class is going",
    CLASSES.VolumeAttributesClass.replace,
    /^foreign 404 page, once at GET \S+\/class after DELETE/,
  ],
  [
    "the claims of removed members go after a failed update",
    WORKLOADS.EtcdLockserver["scale down"],
    /^500, lasting at DELETE persistentvolumeclaims\/data-topo-2/,
  ],
  [
    "a restore that failed after its members stopped needs no second snapshot",
    WORKLOADS.EtcdLockserver.restore,
    /^foreign 404 page, once at DELETE services\/topo-peer/,
  ],
  [
    "one lost answer of a Ready member refuses no change of members",
    WORKLOADS.EtcdLockserver["scale up"],
    /^hang, once at etcd maintenance\/status of topo-0$/,
  ],
  [
    "a killed replace of an EtcdCluster is no loss of volumes",
    WORKLOADS.EtcdCluster.replace,
    /^killed after .* at POST etcdclusters/,
  ],
  [
    "a killed replace of a VitessLockserver is no loss of volumes",
    WORKLOADS.VitessLockserver.replace,
    /^killed after .* at POST etcdlockservers/,
  ],
])("%s, with and without a refresh", async (_name, scenario, only) => {
  for (const seed of [0, 1]) expectAllPassed(await runMatrix(await onModel(scenario), { seed, only }));
});

test.concurrent.each([
  ["server", onServer],
  ["model", onModel],
])("a case on the %s fails when its fault was never injected", async (_world, stageOf) => {
  const point = { name: "GET nothing after the start", isWrite: false, hasTarget: false };
  const run = inject(await stageOf(STORAGE_CLASS_SCENARIOS.create), { point, fault: FAULTS[0], refresh: false });
  await expect(run).rejects.toBeInstanceOf(NotInjected);
});

test("a sample is drawn from the cases whose names match", () => {
  const points = ["GET a", "DELETE a", "POST a"].map((name) => ({ name, isWrite: name !== "GET a", hasTarget: true }));
  const cases = casesOf(points, { seed: SEED, sample: 3, only: /killed.*at DELETE/ });
  expect(cases.map(({ fault, point }) => [fault.kills, point.name])).toEqual(Array(3).fill([true, "DELETE a"]));
});

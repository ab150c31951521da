import { etcdScenarios } from "./etcd";
import { SUBJECTS } from "./etcd-subjects";
import { expectAllPassed, runMatrix } from "./matrix";
import { STORAGE_CLASS_SCENARIOS } from "./storage-class";

const { KUBE_STORAGE_FAULT_SEED, KUBE_STORAGE_FAULT_SAMPLE, KUBE_STORAGE_FAULT_CASE } = process.env;
const seed = Number(KUBE_STORAGE_FAULT_SEED ?? 1);
const sample = KUBE_STORAGE_FAULT_SAMPLE ? Number(KUBE_STORAGE_FAULT_SAMPLE) : undefined;
const only = KUBE_STORAGE_FAULT_CASE ? new RegExp(KUBE_STORAGE_FAULT_CASE) : undefined;

const RESOURCES = [
  { type: "StorageClass", scenarios: STORAGE_CLASS_SCENARIOS, concurrency: 32 },
  ...SUBJECTS.map((subject) => ({ type: subject.type, scenarios: etcdScenarios(subject), concurrency: 6 })),
];

describe.each(RESOURCES)("$type", ({ type, scenarios, concurrency }) => {
  test.each(Object.keys(scenarios))("%s succeeds or fails clearly, and the next up converges", async (operation) => {
    const index = Object.keys(scenarios).indexOf(operation);
    const selection = { seed: seed + index, sample, firstFault: index * (sample ?? 0), only, concurrency };
    const tally = await runMatrix(scenarios[operation], selection);
    const outcomes = Object.entries({ ...tally.outcomes, wrong: tally.failures.length }).map(
      ([what, n]) => `${n} ${what}`,
    );
    process.stdout.write(
      `${type} ${operation}: ${tally.points} requests; ${outcomes.join(", ")}; ${tally.moved} moved\n`,
    );
    expectAllPassed(tally);
  });
});

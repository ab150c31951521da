// What the environment asks of `npm run test:faults`, and the line that it prints for each operation.
import { shardIn } from "../support/shard";
import { expectAllPassed, type Selection, type Tally } from "./matrix";

const { KUBE_STORAGE_FAULT_SEED, KUBE_STORAGE_FAULT_SAMPLE, KUBE_STORAGE_FAULT_CASE } = process.env;

/** For the operation with this index. Samples of successive operations start with different faults. */
export function selectionFor(index: number, usualSample?: number): Selection {
  const sample = KUBE_STORAGE_FAULT_SAMPLE ? Number(KUBE_STORAGE_FAULT_SAMPLE) : usualSample;
  return {
    seed: Number(KUBE_STORAGE_FAULT_SEED ?? 1) + index,
    sample,
    shard: sample === undefined ? shardIn("KUBE_STORAGE_FAULT_SHARD") : undefined,
    firstFault: index * (sample ?? 0),
    only: KUBE_STORAGE_FAULT_CASE ? new RegExp(KUBE_STORAGE_FAULT_CASE) : undefined,
  };
}

/** Runs a part of the matrix, prints its counts, and fails unless every case has passed. */
export async function reported(name: string, run: () => Promise<Tally>) {
  const start = process.cpuUsage();
  const tally = await run();
  const { user, system } = process.cpuUsage(start);
  const { recording, passed, failures, moved } = tally;
  const counts = ["succeeded", "failed clearly", "killed"].map(
    (wanted) => `${passed.filter(({ outcome }) => outcome === wanted).length} ${wanted}`,
  );
  process.stdout.write(
    `${name}: ${recording.points.length} requests, ${passed.length + failures.length} cases: ${counts.join(", ")}, ` +
      `${failures.length} wrong; ${moved} moved; ${((user + system) / 1e6).toFixed(1)} CPU s\n`,
  );
  // Jest shows the details only when the whole file has run.
  for (const failure of failures) process.stdout.write(`  ${failure.split("\n").slice(0, 3).join(" ")}\n`);
  expectAllPassed(tally);
  return tally;
}

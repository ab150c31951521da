import fc from "fast-check";
import { FAULTS } from "./faults";
import type { Point } from "./points";
import { type Case, inject, type Outcome, record } from "./run";
import type { Trial } from "./scenario";

export interface Selection {
  seed: number;
  /** How many cases to run. Without it, every fault at every point. */
  sample?: number;
  /** The fault that a sample starts with, so that small samples of several operations cover all faults together. */
  firstFault?: number;
  /** Only the cases whose names match. */
  only?: RegExp;
  concurrency: number;
}

export interface Tally {
  points: number;
  outcomes: Partial<Record<Outcome, number>>;
  failures: string[];
}

const nameOf = ({ fault, point }: Case) => `${fault.name} at ${point.name}`;

function casesOf(points: Point[], { seed, sample, firstFault = 0, only }: Selection): Case[] {
  if (sample === undefined) {
    return points
      .flatMap((point, row) =>
        FAULTS.map((fault, column) => ({ point, fault, refresh: (row + column + seed) % 2 === 0 })),
      )
      .filter((entry) => !only || only.test(nameOf(entry)));
  }
  // Reads far outnumber writes, and writes are where things get lost.
  const point = fc.oneof(
    { arbitrary: fc.constantFrom(...points.filter(({ isWrite }) => isWrite)), weight: 2 },
    { arbitrary: fc.constantFrom(...points), weight: 1 },
  );
  return fc
    .sample(fc.record({ point, refresh: fc.boolean() }), { seed, numRuns: sample, unbiased: true })
    .map((drawn, index) => ({ ...drawn, fault: FAULTS[(firstFault + index) % FAULTS.length] }));
}

/** Records an operation's requests, then runs it anew for each chosen fault and point. */
export async function runMatrix(prepare: () => Promise<Trial>, selection: Selection): Promise<Tally> {
  const points = await record(prepare);
  const tally: Tally = { points: points.length, outcomes: {}, failures: [] };
  const queue = casesOf(points, selection).values();
  const work = async () => {
    for (const entry of queue) {
      try {
        const outcome = await inject(prepare, entry);
        tally.outcomes[outcome] = (tally.outcomes[outcome] ?? 0) + 1;
      } catch (error: any) {
        tally.failures.push(`${nameOf(entry)}${entry.refresh ? ", then with a refresh" : ""}:\n${error.stack}`);
      }
    }
  };
  await Promise.all(Array.from({ length: selection.concurrency }, work));
  return tally;
}

export function expectAllPassed({ outcomes, failures }: Tally) {
  if (failures.length > 0) throw new Error(`${failures.length} cases failed.\n\n${failures.join("\n\n")}`);
  expect(Object.keys(outcomes)).not.toEqual([]);
}

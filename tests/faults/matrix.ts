import fc from "fast-check";
import { FAULTS, type Fault } from "./faults";
import type { Point } from "./points";
import { type Case, inject, NotInjected, type Outcome, record } from "./run";
import type { Trial } from "./scenario";

export interface Selection {
  seed: number;
  /** How many cases to run. Without it, every fault at every point. */
  sample?: number;
  /** The fault that a sample starts with, so that small samples of several operations cover all faults together. */
  firstFault?: number;
  /** Only the cases whose names match. A sample is drawn from these. */
  only?: RegExp;
  concurrency: number;
}

export interface Tally {
  points: number;
  outcomes: Partial<Record<Outcome, number>>;
  /** Cases whose fault struck a neighbour of their point. */
  moved: number;
  failures: string[];
}

const MAX_ATTEMPTS = 5;

const nameOf = ({ fault, point }: Pick<Case, "fault" | "point">) => `${fault.name} at ${point.name}`;

function pointsFor(fault: Fault, points: Point[], only?: RegExp) {
  return points.filter((point) => (point.hasTarget || !fault.rival) && (!only || only.test(nameOf({ fault, point }))));
}

export function casesOf(points: Point[], { seed, sample, firstFault = 0, only }: Selection): Case[] {
  const faults = FAULTS.map((_, index) => FAULTS[(firstFault + index) % FAULTS.length]).filter(
    (fault) => pointsFor(fault, points, only).length > 0,
  );
  if (sample === undefined || faults.length === 0) {
    return faults.flatMap((fault, column) =>
      pointsFor(fault, points, only).map((point, row) => ({ point, fault, refresh: (row + column + seed) % 2 === 0 })),
    );
  }
  // Reads far outnumber writes, and writes are where things get lost.
  const draw = fc.record({ wantsWrite: fc.constantFrom(true, true, false), place: fc.nat(), refresh: fc.boolean() });
  return fc.sample(draw, { seed, numRuns: sample, unbiased: true }).map(({ wantsWrite, place, refresh }, index) => {
    const fault = faults[index % faults.length];
    const all = pointsFor(fault, points, only);
    const writes = all.filter(({ isWrite }) => isWrite);
    const choices = wantsWrite && writes.length > 0 ? writes : all;
    return { fault, point: choices[place % choices.length], refresh };
  });
}

/**
 * Some requests are made only when a controller is slow, or quick. After a run that missed its point, the fault is
 * aimed at the nearest point of the same sort that this run did pass.
 */
function nearestPassed(points: Point[], { point, fault }: Case, passed: string[], only?: RegExp) {
  const distance = (other: Point) =>
    Math.abs(points.indexOf(other) - points.indexOf(point)) + (other.isWrite === point.isWrite ? 0 : points.length);
  const candidates = pointsFor(fault, points, only).filter(({ name }) => passed.includes(name));
  return candidates.sort((a, b) => distance(a) - distance(b))[0] ?? point;
}

/** Records an operation's requests, then runs it anew for each chosen fault and point. */
export async function runMatrix(prepare: () => Promise<Trial>, selection: Selection): Promise<Tally> {
  const points = await record(prepare);
  const tally: Tally = { points: points.length, outcomes: {}, moved: 0, failures: [] };
  const run = async (entry: Case, missed: Point[] = []) => {
    try {
      const outcome = await inject(prepare, entry);
      tally.outcomes[outcome] = (tally.outcomes[outcome] ?? 0) + 1;
      if (missed.length > 0 && entry.point !== missed[0]) tally.moved++;
    } catch (error: any) {
      if (error instanceof NotInjected && missed.length + 1 < MAX_ATTEMPTS) {
        const untried = error.passed.filter((name) => !missed.some((point) => point.name === name));
        const point = nearestPassed(points, entry, untried, selection.only);
        return run({ ...entry, point }, [...missed, entry.point]);
      }
      tally.failures.push(`${nameOf(entry)}${entry.refresh ? ", then with a refresh" : ""}:\n${error.stack}`);
    }
  };
  const queue = casesOf(points, selection).values();
  const work = async () => {
    for (const entry of queue) await run(entry);
  };
  await Promise.all(Array.from({ length: selection.concurrency }, work));
  return tally;
}

export function expectAllPassed({ outcomes, failures }: Tally) {
  if (failures.length > 0) throw new Error(`${failures.length} cases failed.\n\n${failures.join("\n\n")}`);
  if (Object.keys(outcomes).length === 0) throw new Error("No case of this operation was chosen.");
}

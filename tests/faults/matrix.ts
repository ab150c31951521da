import fc from "fast-check";
import { isIn, type Shard } from "../support/shard";
import { FAULTS, type Fault } from "./faults";
import type { Point } from "./points";
import { type Case, inject, NotInjected, type Outcome, type Recording, record } from "./run";
import type { Stage } from "./stage";

export interface Selection {
  seed: number;
  /** How many cases to run. Without it, every fault at every point. */
  sample?: number;
  /** The fault that a sample starts with, so that small samples of several operations cover all faults together. */
  firstFault?: number;
  /** Only the cases whose names match. A sample is drawn from these. */
  only?: RegExp;
  /** The part of the cases that this process runs. */
  shard?: Shard;
}

export interface Tally {
  recording: Recording;
  passed: (Case & { outcome: Outcome })[];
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
export async function runMatrix(stage: Stage, selection: Selection): Promise<Tally> {
  const recording = await record(stage);
  const { points } = recording;
  const tally: Tally = { recording, passed: [], moved: 0, failures: [] };
  const run = async (entry: Case, missed: Point[] = []) => {
    try {
      tally.passed.push({ ...entry, outcome: await inject(stage, entry) });
      if (missed.length > 0 && entry.point !== missed[0]) tally.moved++;
    } catch (error: any) {
      if (error instanceof NotInjected && !stage.isExact && missed.length + 1 < MAX_ATTEMPTS) {
        const untried = error.passed.filter((name) => !missed.some((point) => point.name === name));
        const point = nearestPassed(points, entry, untried, selection.only);
        return run({ ...entry, point }, [...missed, entry.point]);
      }
      tally.failures.push(`${nameOf(entry)}${entry.refresh ? ", then with a refresh" : ""}:\n${error.stack}`);
    }
  };
  const { shard } = selection;
  const cases = casesOf(points, selection).filter((_, position) => !shard || isIn(shard, position));
  const queue = cases.values();
  const work = async () => {
    for (const entry of queue) await run(entry);
  };
  await Promise.all(Array.from({ length: stage.concurrency }, work));
  return tally;
}

export function expectAllPassed({ passed, failures }: Tally) {
  if (failures.length > 0) throw new Error(`${failures.length} cases failed.\n\n${failures.join("\n\n")}`);
  if (passed.length === 0) throw new Error("No case of this operation was chosen.");
}

/** Whether the leader has to hand over depends on who has won an election. */
const certainWrites = ({ writes }: Recording) => writes.filter((write) => !write.endsWith("transfer-leadership"));

/**
 * Holds the model to what the server did: the operation makes the same writes, and each case ends in the same way.
 * Gives the number of cases that were compared. The model has no tunnels to open, and its controllers have another pace.
 */
export async function expectSameOnModel(model: Stage, { recording, passed }: Tally): Promise<number> {
  const own = await record(model);
  expect(certainWrites(own)).toEqual(certainWrites(recording));
  const shared = passed.filter(({ point, fault }) =>
    pointsFor(fault, own.points).some(({ name }) => name === point.name),
  );
  for (const entry of shared)
    expect([nameOf(entry), await inject(model, entry)]).toEqual([nameOf(entry), entry.outcome]);
  return shared.length;
}

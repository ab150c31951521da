// Kills one change after each of its writes, against the model and under all the rules of a history.
import { shardIn } from "../support/shard";
import { modelVenue } from "./model-venue";
import type { Change, Edit, History } from "./moves";
import { Play } from "./play";

type Round = History["rounds"][number];

/** A change to an EtcdLockserver. */
export interface Operation {
  start: Edit[];
  /** Each of these is applied on its own before the change. */
  earlier?: Change[];
  changes: Change[];
  replace?: boolean;
  /** The words that the tally has when nothing kills the change. */
  shows?: string[];
  /** Errors with which undoing the edit may be refused. Then the user does what they say. */
  refusals?: RegExp;
}

export const set = (path: string, value: unknown): Edit => ({ move: "edit", path, value });

const SEQUELS: Record<string, (operation: Operation) => Round> = {
  "running again": ({ replace }) => ({ changes: [], command: { move: "up", replace } }),
  "undoing the edit": () => ({ changes: [{ move: "undo" }], command: { move: "up", refresh: true } }),
  destroying: () => ({ changes: [], command: { move: "destroy" } }),
};

/** Each sequel comes with the place of its first write in a stride. */
export const SEQUEL_NAMES = Object.keys(SEQUELS).map((name, index) => [name, index] as const);

async function play(operation: Operation, write: number, [sequel, index]: readonly [string, number]) {
  const { start, earlier = [], changes, replace, refusals } = operation;
  const history: History = {
    type: "EtcdLockserver",
    start,
    applied: true,
    rounds: [
      ...earlier.map((change): Round => ({ changes: [change], command: { move: "up" } })),
      { changes, command: { move: "up", refresh: true, replace, kill: { write, lands: true } } },
      SEQUELS[sequel](operation),
    ],
    ending: refusals && sequel === "undoing the edit" ? "up" : "none",
    latencyMs: [0, 10, 60][index],
  };
  const game = new Play(await modelVenue(history), history);
  const fail = (why: string) => {
    throw new Error([...game.trace, why, JSON.stringify(history)].join("\n"));
  };
  await game.run().catch((error) => fail(error.message));
  const failures = game.trace.filter((line) => /; (refused|timed out)/.test(line));
  if (failures.some((line) => history.ending === "none" || !refusals.test(line))) fail("An update failed.");
  return game.tally;
}

/** Gives how many writes the change has at least, and the tally of the history in which it ran to its end. */
export async function killAfterEachWrite(operation: Operation, sequel: readonly [string, number], quickStride: number) {
  const { index, count } = shardIn("KUBE_STORAGE_HISTORY_SHARD");
  const [first, stride] = process.env.KUBE_STORAGE_ALL_SEQUELS
    ? [index, count]
    : [Math.floor((sequel[1] * quickStride) / SEQUEL_NAMES.length), quickStride];
  for (let write = first; ; write += stride) {
    const tally = await play(operation, write, sequel);
    if (!tally.includes("up killed")) return { kills: Math.floor(write / stride), write, tally };
  }
}

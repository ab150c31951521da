// Draws histories, plays them, and shrinks those that break the promise.
import { createHash } from "node:crypto";
import fc from "fast-check";
import { isIn, shardIn } from "../support/shard";
import { type History, histories, type Scope } from "./moves";
import { Play } from "./play";
import { Violation } from "./promise";
import { SUBJECTS } from "./subjects";
import type { Venue } from "./venue";

/** The folder of each world's test. */
const FOLDERS = { model: "unit", server: "cluster", engine: "engine" };

/** An EtcdLockserver has the most to get wrong, so it is drawn twice as often as the others. */
const TYPES = [...Object.keys(SUBJECTS), "EtcdLockserver"];

export interface Search extends Scope {
  name: keyof typeof FOLDERS;
  open(history: History): Promise<Venue>;
  /** How many histories to draw when the environment does not say. */
  count: number;
  atOnce: number;
  /** How many smaller histories to try for each kind of failure. */
  maxShrinks: number;
  /** Played before those that are drawn. */
  written?: History[];
  /** The resources to draw histories of, if not `TYPES`. */
  types?: string[];
  /** The words that the tally must have, if not all outcomes of `up`. */
  shows?: string[];
}

interface Failure {
  /** The start of the message without its names and numbers, which is the same for failures of one kind. */
  signature: string;
  message: string;
  history: History;
  trace: string[];
}

export const SEARCH_TIMEOUT_MS = 6 * 3600_000;
const { env } = process;
const MAX_SHRINKS = Number(env.KUBE_STORAGE_SHRINKS ?? Infinity);

async function play(search: Search, history: History, tally?: Map<string, number>): Promise<Failure | undefined> {
  const venue = await search.open(history);
  const game = new Play(venue, history);
  try {
    await game.run();
    return undefined;
  } catch (error: any) {
    const message: string = error instanceof Violation ? error.message : error.stack;
    const signature = message.replace(/"[^"]*"|\S*h-\S*|\d+|….*/g, "_").slice(0, 90);
    return { signature, message, history, trace: game.trace };
  } finally {
    for (const word of game.tally) tally?.set(word, (tally.get(word) ?? 0) + 1);
    await venue.close();
  }
}

/** Draws the same history again, and looks for a smaller one that fails in the same way. */
async function shrink(search: Search, arbitrary: fc.Arbitrary<History>, seed: number, found: Failure) {
  let smallest = found;
  let tries = -1;
  const holds = async (history: History) => {
    if (++tries === 0) return false;
    const failure = tries <= Math.min(search.maxShrinks, MAX_SHRINKS) ? await play(search, history) : undefined;
    if (failure?.signature !== found.signature) return true;
    smallest = failure;
    return false;
  };
  await fc.check(fc.asyncProperty(arbitrary, holds), { seed, numRuns: 1, unbiased: true });
  return smallest;
}

/** Prints and gives how often each move was made. Throws with one history for each kind of failure. */
export async function searchHistories(search: Search) {
  const variable = `KUBE_STORAGE_${search.name.toUpperCase()}_HISTORIES`;
  const seed = env.KUBE_STORAGE_SEED ?? "1";
  const replayed: History | undefined = env.KUBE_STORAGE_REPLAY && JSON.parse(env.KUBE_STORAGE_REPLAY);
  const written = replayed ? [replayed] : (search.written ?? []);
  const shard = shardIn("KUBE_STORAGE_HISTORY_SHARD");
  const types = env.KUBE_STORAGE_HISTORY_TYPES?.split(",") ?? search.types ?? TYPES;
  // The types take turns, so a shard takes whole turns. Each plays the written histories, which its tally may need.
  const numbers = Array.from({ length: replayed ? 0 : Number(env[variable] ?? search.count) }, (_, drawn) => drawn);
  const own = numbers.filter((drawn) => isIn(shard, Math.floor(drawn / types.length)));
  const total = written.length + own.length;
  const tally = new Map<string, number>();
  const failures = new Map<string, { count: number; smallest: Failure }>();
  const start = Date.now();

  let next = 0;
  async function work() {
    for (let index = next++; index < total; index = next++) {
      const drawn = own[index - written.length] ?? -1;
      const ownSeed = createHash("sha256").update(`${seed} ${drawn}`).digest().readInt32BE();
      const arbitrary = drawn < 0 ? undefined : histories(types[drawn % types.length], ownSeed, search);
      const [history] = arbitrary
        ? fc.sample(arbitrary, { seed: ownSeed, numRuns: 1, unbiased: true })
        : [written[index]];
      const failure = await play(search, history, tally);
      if (!failure) continue;
      const key = `${history.type}: ${failure.signature}`;
      const known = failures.get(key) ?? { count: 0, smallest: failure };
      failures.set(key, known);
      // A long run takes half an hour to reach its summary.
      if (++known.count === 1) process.stdout.write(`${explain(search, failure)}\n\n`);
      if (known.count === 1 && arbitrary && search.maxShrinks > 0)
        known.smallest = await shrink(search, arbitrary, ownSeed, failure);
    }
  }
  await Promise.all(Array.from({ length: search.atOnce }, work));

  const counts = [...tally].sort().map(([word, count]) => `${String(count).padStart(8)}  ${word}\n`);
  const seconds = Math.round((Date.now() - start) / 1000);
  process.stdout.write(
    `${total} histories against the ${search.name}, seed ${seed}, in ${seconds} s:\n${counts.join("")}`,
  );
  const texts = [...failures.values()].map(
    ({ count, smallest }) =>
      `${smallest.history.type}, in ${count} of ${total} histories\n${explain(search, smallest)}`,
  );
  if (texts.length > 0) throw new Error(texts.join("\n\n"));
  return { tally, isReplay: !!replayed };
}

function explain({ name }: Search, { message, history, trace }: Failure) {
  const replay = `KUBE_STORAGE_REPLAY='${JSON.stringify(history)}' npx jest tests/${FOLDERS[name]}/histories`;
  return [...trace.map((line) => `  ${line}`), `  ✗ ${message}`, `  Replay it with: ${replay}`].join("\n");
}

/** Fails if the histories broke the promise, or if no fault struck, which would prove nothing. */
export async function expectPromiseToHold(search: Search) {
  const { tally, isReplay } = await searchHistories(search);
  if (!isReplay)
    expect([...tally.keys()]).toEqual(
      expect.arrayContaining(search.shows ?? ["up killed", "up timed out", "up succeeded"]),
    );
}

import fc from "fast-check";
import { type History, histories, Play } from "../histories/moving-volumes";
import { isIn, shardIn } from "../support/shard";

const { KUBE_STORAGE_MOVE_HISTORIES = "40", KUBE_STORAGE_SEED = "1", KUBE_STORAGE_MOVE_REPLAY } = process.env;
const HOURS_MS = 6 * 3600_000;

function drawn(): History[] {
  const seed = [...KUBE_STORAGE_SEED].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 2 ** 31, 0);
  const shard = shardIn("KUBE_STORAGE_HISTORY_SHARD");
  const all = fc.sample(histories, { seed, numRuns: Number(KUBE_STORAGE_MOVE_HISTORIES), unbiased: true });
  return all.filter((_history, position) => isIn(shard, position));
}

test(
  "no history of moves loses a write or leaves a workload down",
  async () => {
    const counts: Record<string, number> = {};
    const note = (what: string) => {
      counts[what] = (counts[what] ?? 0) + 1;
    };
    /** The shortest account for each broken rule. */
    const failures = new Map<string, string>();
    for (const history of KUBE_STORAGE_MOVE_REPLAY ? [JSON.parse(KUBE_STORAGE_MOVE_REPLAY)] : drawn()) {
      // The model never waits for anything, so Ctrl-C would not be heard.
      await new Promise(setImmediate);
      const play = new Play(history, note);
      await play.run().catch(({ message }) => {
        const [rule] = message.split("\n");
        const account = [message, ...play.log, `KUBE_STORAGE_MOVE_REPLAY='${JSON.stringify(history)}'`].join("\n");
        note(`broken: ${rule}`);
        if (account.length < (failures.get(rule)?.length ?? Infinity)) failures.set(rule, account);
      });
    }
    process.stdout.write(`Histories of moves: ${JSON.stringify(Object.fromEntries(Object.entries(counts).sort()))}\n`);
    if (failures.size > 0) throw new Error([...failures.values()].join("\n\n"));
    if (!KUBE_STORAGE_MOVE_REPLAY)
      expect(Object.keys(counts)).toEqual(expect.arrayContaining(["up killed", "up timed out", "pods stopped"]));
  },
  HOURS_MS,
);

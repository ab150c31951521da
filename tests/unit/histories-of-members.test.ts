// Each change of members is killed after each of its writes, against the model and under all the rules of a history.
import { modelWorld } from "../histories/model-world";
import type { Change, History } from "../histories/moves";
import { Play } from "../histories/play";

const CLAIM = "dataVolumeClaimTemplate";
const set = (path: string, value: unknown) => ({ move: "edit" as const, path, value });
const replicas = (count: number) => set("replicas", count);
const moves = set("allowVolumeMigration", true);

/** The numbers of members that it has had, and the change. */
const OPERATIONS: Record<string, [number[], Change[]]> = {
  "3 to 5": [[3], [replicas(5)]],
  "5 to 3": [[5], [replicas(3)]],
  "3 to 1": [[3], [replicas(1)]],
  "1 to 3, over kept claims": [[3, 1], [replicas(3)]],
  "a repair": [[3], [{ move: "drift", what: "delete claim", which: 1 }]],
  "a move to another class": [[3], [moves, set(`${CLAIM}.storageClassName`, "$id-slow")]],
  "a move to a smaller size": [[3], [moves, set(`${CLAIM}.resources.requests.storage`, "5Gi")]],
  "a move of a single member": [[1], [moves, set(`${CLAIM}.storageClassName`, "$id-slow")]],
};

type Round = History["rounds"][number];

const SEQUELS: Record<string, Round> = {
  "running again": { changes: [], command: { move: "up" } },
  "undoing the edit": { changes: [{ move: "undo" }], command: { move: "up", refresh: true } },
  destroying: { changes: [], command: { move: "destroy" } },
};

/** Unless all are asked for, each write gets one of the three sequels. */
const STRIDE = process.env.KUBE_STORAGE_ALL_SEQUELS ? 1 : 3;

async function play(
  [[first, ...later], changes]: [number[], Change[]],
  write: number,
  sequel: Round,
  latencyMs: number,
) {
  const history: History = {
    type: "EtcdLockserver",
    start: [replicas(first)],
    applied: true,
    rounds: [
      ...later.map((count): Round => ({ changes: [replicas(count)], command: { move: "up" } })),
      { changes, command: { move: "up", refresh: true, kill: { write, lands: true } } },
      sequel,
    ],
    ending: "none",
    latencyMs,
  };
  const game = new Play(await modelWorld(history), history);
  await game.run().catch((error) => {
    throw new Error([...game.trace, error.message].join("\n"));
  });
  const hasFailed = game.tally.some((word) => /refused|timed out/.test(word));
  return { wasKilled: game.tally.includes("up killed"), failure: hasFailed ? game.trace.join("\n") : "" };
}

describe.each(Object.entries(OPERATIONS))("%s, killed after each write", (_name, operation) => {
  test.each(Object.keys(SEQUELS).map((name, index) => [name, index] as const))("%s ends well", async (name, index) => {
    const killAfter = (write: number) => play(operation, write, SEQUELS[name], [0, 10, 60][index]);
    for (let write = index % STRIDE; ; write += STRIDE) {
      const { wasKilled, failure } = await killAfter(write);
      if (!wasKilled) return expect([write > 4, failure]).toEqual([true, ""]);
      expect(failure).toBe("");
    }
  });
});

import { LiveWorlds } from "../histories/live-worlds";
import type { History } from "../histories/moves";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";

const worlds = new LiveWorlds();
beforeAll(() => worlds.start());
afterAll(() => worlds.stop());

/** One drawn history is too few to be sure of a timeout and a kill, so this one is written. */
const FAILED_CONSENT: History = {
  type: "EtcdLockserver",
  start: [{ move: "edit", path: "replicas", value: 1 }],
  applied: true,
  rounds: [
    {
      changes: [
        { move: "edit", path: "volumeRetention", value: "Delete" },
        { move: "edit", path: "image", value: "gcr.io/missing/etcd-development/etcd:v3.6.14" },
      ],
      command: { move: "up" },
    },
    { changes: [{ move: "remove" }], command: { move: "up", kill: { write: 0, lands: true } } },
    { changes: [], command: { move: "up" } },
  ],
  ending: "none",
  latencyMs: 0,
};

test(
  "the promise holds in histories against the engine",
  () =>
    expectPromiseToHold({
      name: "engine",
      open: worlds.engine,
      isModel: false,
      written: [FAILED_CONSENT],
      count: 0,
      maxRounds: 3,
      atOnce: 3,
      maxShrinks: 0,
    }),
  SEARCH_TIMEOUT_MS,
);

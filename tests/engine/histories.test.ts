import { LiveWorlds } from "../histories/live-worlds";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";
import { FAILED_CONSENT } from "../histories/written";

const worlds = new LiveWorlds();
beforeAll(() => worlds.start());
afterAll(() => worlds.stop());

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

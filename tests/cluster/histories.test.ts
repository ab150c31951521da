import { LiveWorlds } from "../histories/live-worlds";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";
import { FAILED_CONSENT } from "../histories/written";

const worlds = new LiveWorlds();
beforeAll(() => worlds.start());
afterAll(() => worlds.stop());

test(
  "the promise holds in histories against the server",
  () =>
    expectPromiseToHold({
      name: "server",
      open: worlds.server,
      isModel: false,
      written: [FAILED_CONSENT],
      count: 8,
      maxRounds: 4,
      atOnce: 8,
      maxShrinks: 0,
    }),
  SEARCH_TIMEOUT_MS,
);

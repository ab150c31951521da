import { LiveVenues } from "../histories/live-venues";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";
import { FAILED_CONSENT } from "../histories/written";

const venues = new LiveVenues();
beforeAll(() => venues.start());
afterAll(() => venues.stop());

test(
  "the promise holds in histories against the engine",
  () =>
    expectPromiseToHold({
      name: "engine",
      open: venues.engine,
      isModel: false,
      written: [FAILED_CONSENT],
      count: 0,
      maxRounds: 3,
      atOnce: 3,
      maxShrinks: 0,
    }),
  SEARCH_TIMEOUT_MS,
);

import { LiveVenues } from "../histories/live-venues";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";
import { FAILED_CONSENT } from "../histories/written";

const venues = new LiveVenues();
beforeAll(() => venues.start());
afterAll(() => venues.stop());

test(
  "the promise holds in histories against the server",
  () =>
    expectPromiseToHold({
      name: "server",
      open: venues.server,
      isModel: false,
      written: [FAILED_CONSENT],
      count: 8,
      maxRounds: 4,
      atOnce: 8,
      maxShrinks: 0,
    }),
  SEARCH_TIMEOUT_MS,
);

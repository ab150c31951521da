import { modelWorld } from "../histories/model-world";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";

test(
  "the promise holds in histories against the model",
  () =>
    expectPromiseToHold({
      name: "model",
      open: modelWorld,
      isModel: true,
      count: 400,
      maxRounds: 6,
      atOnce: 1,
      maxShrinks: 400,
    }),
  SEARCH_TIMEOUT_MS,
);

import { definitionOf } from "../../provider/resources";
import { modelVenue } from "../histories/model-venue";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";
import { SUBJECTS } from "../histories/subjects";
import { RARE } from "../histories/written";

test(
  "the promise holds in histories against the model",
  () =>
    expectPromiseToHold({
      name: "model",
      open: modelVenue,
      isModel: true,
      written: RARE,
      shows: [
        ...["up killed", "up timed out", "up succeeded", "start from 1", "start from 3", "import a stale state"],
        ...["drift: delete namespace", "drift check exits 3", "disk kept", "disk deleted", "snapshot pruned"],
      ],
      count: 85,
      maxRounds: 6,
      atOnce: 1,
      maxShrinks: 400,
    }),
  SEARCH_TIMEOUT_MS,
);

test.each(Object.values(SUBJECTS))(
  "histories edit every field of $type that is not listed as left out",
  ({ type, fields, leftOut }) => {
    const paths = definitionOf(type).table.fields.map(({ path }) => path);
    expect([...fields.map(({ path }) => path), ...leftOut].sort()).toEqual(paths.sort());
  },
);

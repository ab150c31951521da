import { definitionOf } from "../../provider/resources";
import { CLASS_SUBJECTS } from "../histories/class-subjects";
import { modelVenue } from "../histories/model-venue";
import type { History } from "../histories/moves";
import { expectPromiseToHold, SEARCH_TIMEOUT_MS } from "../histories/search";

const DESTROYED_AFTER_KILLED_SWAP: History = {
  type: "VolumeAttributesClass",
  start: [],
  applied: true,
  rounds: [
    {
      changes: [
        { move: "edit", path: "parameters", value: { type: "ssd" } },
        { move: "drift", what: "their label", which: 0 },
      ],
      command: { move: "up", kill: { write: 1, lands: true } },
    },
    { changes: [], command: { move: "destroy", refresh: true } },
  ],
  ending: "none",
  latencyMs: 0,
};

const secretParameters = { move: "edit", path: "parameters", value: { key: { $secret: "hunter5" } } } as const;

const STRIPPED_AFTER_KILLED_SECRET: History = {
  ...DESTROYED_AFTER_KILLED_SWAP,
  rounds: [
    { changes: [secretParameters], command: { move: "up", refresh: true, kill: { write: 1, lands: true } } },
    {
      changes: [{ move: "drift", what: "strip marks", which: 0 }, { move: "undo" }],
      command: { move: "up", refresh: true },
    },
  ],
};

const RENAMED_AFTER_KILLED_SWAP: History = {
  ...DESTROYED_AFTER_KILLED_SWAP,
  rounds: [
    {
      changes: [secretParameters, { move: "drift", what: "their label", which: 0 }, { move: "rename", with: "alias" }],
      command: { move: "up", refresh: true, kill: { write: 1, lands: true } },
    },
    { changes: [{ move: "edit", path: "metadata.name", value: "$id-two" }], command: { move: "up" } },
  ],
};

const UNDONE_BEFORE_THE_SWAP: History = {
  ...DESTROYED_AFTER_KILLED_SWAP,
  rounds: [
    {
      changes: [secretParameters, { move: "drift", what: "their label", which: 0 }, { move: "rename", with: "alias" }],
      command: { move: "up", kill: { write: 0, lands: true } },
    },
    { changes: [{ move: "undo" }], command: { move: "up", refresh: true } },
  ],
};

test(
  "the promise holds in histories of attributes classes and snapshot classes against the model",
  () =>
    expectPromiseToHold({
      name: "model",
      open: modelVenue,
      isModel: true,
      types: Object.keys(CLASS_SUBJECTS),
      shows: ["up killed", "up succeeded"],
      written: [
        DESTROYED_AFTER_KILLED_SWAP,
        STRIPPED_AFTER_KILLED_SECRET,
        RENAMED_AFTER_KILLED_SWAP,
        UNDONE_BEFORE_THE_SWAP,
      ],
      count: 150,
      maxRounds: 6,
      atOnce: 1,
      maxShrinks: 400,
    }),
  SEARCH_TIMEOUT_MS,
);

test.each(Object.values(CLASS_SUBJECTS))(
  "histories edit every field of $type that is not listed as left out",
  ({ type, fields, leftOut }) => {
    const paths = definitionOf(type).table.fields.map(({ path }) => path);
    expect([...fields.map(({ path }) => path), ...leftOut].sort()).toEqual(paths.sort());
  },
);

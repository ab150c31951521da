// The changes of TLS, and those that take or restore a snapshot, for `killAfterEachWrite`.
import { archived, ownSecrets } from "./belongings";
import type { Change } from "./moves";
import { type Operation, set } from "./sequels";
import { BACKUPS } from "./subjects";

const tls = (value: object | false | null) => set("tls", value);
const single = set("replicas", 1);
const backup = set("backup", BACKUPS[1]);
const consent = set("volumeRetention", "Delete");
const restore = set("restoreFrom", archived("monday.db"));
const totalLoss: Change = { move: "drift", what: "delete claims", which: 0 };
const otherClass = set("dataVolumeClaimTemplate.storageClassName", "$id-slow");
const HAS_NO_DATA = /halfway through a restore|was interrupted has deleted the data|lost all of its volumes/;

export const COMMON: Record<string, Operation> = {
  "TLS on": { start: [], changes: [tls({})] },
  "TLS off": { start: [tls({})], changes: [tls(false)] },
  "a new CA": { start: [tls({})], changes: [tls({ caGeneration: 2 })] },
  "a renewal": { start: [tls({})], changes: [{ move: "wait", until: "renewal" }], shows: ["wait for the renewal"] },
  "a restore after a total loss": {
    start: [tls({}), backup],
    earlier: [{ move: "wait", until: "schedule" }],
    changes: [totalLoss, set("restoreFrom", { claimName: "$id-one-backup", file: "$id-one-latest.db" })],
    shows: ["restored"],
    refusals: HAS_NO_DATA,
  },
  "a restore over data": {
    start: [consent, backup],
    changes: [restore],
    shows: ["restored", "snapshot before the discard"],
    refusals: HAS_NO_DATA,
  },
};

export const RARER: Record<string, Operation> = {
  "TLS on for a single member": { start: [single], changes: [tls({})] },
  "TLS off for a single member": { start: [single, tls({})], changes: [tls(false)] },
  "TLS on with more members": { start: [single], changes: [tls({}), set("replicas", 3)] },
  "TLS on with a move of a single member": {
    start: [single],
    changes: [tls({}), set("allowVolumeMigration", true), otherClass],
  },
  "TLS off with more members": { start: [single, tls({})], changes: [tls(false), set("replicas", 3)] },
  "a change to Secrets of one's own": { start: [tls({})], changes: [tls(ownSecrets("a"))] },
  "an erase": {
    start: [consent, backup],
    changes: [otherClass],
    shows: ["snapshot before the discard"],
    refusals: HAS_NO_DATA,
  },
  "a move under TLS": {
    start: [tls({}), backup],
    changes: [set("allowVolumeMigration", true), otherClass],
    shows: ["snapshot before the move"],
  },
};

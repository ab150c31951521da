// When a claim or a disk may be deleted.

import { lockserver } from "../../provider/etcd/lockserver/definition";
import { LOCKSERVER } from "../../provider/etcd/lockserver/fields";
import {
  type DataPlan,
  type DataWork,
  dataPlanOf,
  listDeletions,
  takesDisk,
} from "../../provider/etcd/shared/data-plan";
import {
  type Cluster,
  DELETE,
  type Edit,
  FOREIGN,
  goalOf,
  HOLDS_DATA,
  liveOf,
  newClaim,
  OURS,
  oldClaim,
  refusalIn,
} from "../support/situations";

const RETAIN = { volumeRetention: "Retain" };
const SLOW = { volume: { storageClassName: "slow" } };
const MOVE = { ...SLOW, allowVolumeMigration: true };
const RESTORE = { restoreFrom: { claimName: "rescue", file: "a.db" } };
const backup = (volumeRetention: string) => ({
  backup: {
    schedule: "0 * * * *",
    volumeRetention,
    volumeClaimTemplate: { resources: { requests: { storage: "1Gi" } } },
  },
});
const names = (...ordinals: number[]) => ordinals.map((i) => `data-topo-${i}`);

// Each row gives all that the edit may delete.
test.each<[string, Edit, Partial<DataPlan>]>([
  ["a create with Delete", { intent: "create", edit: { ...DELETE, ...RESTORE } }, {}],
  ["an update that changes nothing", { was: DELETE }, {}],
  ["a destroy by default", { intent: "delete", was: backup("Retain") }, {}],
  ["a destroy with consent", { intent: "delete", was: { ...DELETE, ...backup("Retain") } }, { losesAll: "destroy" }],
  ["a destroy with consent for the snapshots", { intent: "delete", was: backup("Delete") }, { losesSnapshots: true }],
  [
    "a delete that may be half of a replace",
    { intent: "delete", was: { ...DELETE, ...backup("Delete") }, applied: { deleteMayBeReplace: true } },
    {},
  ],
  ["another class by default", { edit: SLOW }, {}],
  ["another class with Delete in the same update", { edit: { ...SLOW, ...DELETE } }, {}],
  ["another class with Delete taken back", { was: DELETE, edit: { ...SLOW, ...RETAIN } }, {}],
  ["another class with consent", { was: { ...DELETE, ...backup("Delete") }, edit: SLOW }, { losesAll: "discard" }],
  ["a smaller size with consent", { was: DELETE, edit: { size: "5Gi" } }, { losesAll: "discard" }],
  ["a larger size with consent", { was: DELETE, edit: { size: "20Gi", allowVolumeMigration: true } }, {}],
  ["a move", { edit: MOVE }, { replaced: names(0, 1, 2) }],
  ["a move with consent", { was: DELETE, edit: MOVE }, { replaced: names(0, 1, 2) }],
  ["a move that has begun", { was: DELETE, edit: SLOW, facts: { moving: true } }, { replaced: names(0, 1, 2) }],
  ["a single member's move", { was: { replicas: 1 }, edit: MOVE }, { replaced: names(0), temporary: "data-topo-1" }],
  ["a move to fewer members", { was: { replicas: 5 }, edit: { ...MOVE, replicas: 3 } }, { replaced: names(0, 1, 2) }],
  ["a restore by default", { edit: RESTORE }, {}],
  ["a restore with Delete in the same update", { edit: { ...RESTORE, ...DELETE } }, {}],
  ["a restore with consent", { was: DELETE, edit: RESTORE }, { losesAll: "restore" }],
  ["a restore by default after a total loss", { edit: RESTORE, facts: { lost: true } }, {}],
  ["a restoreFrom that has applied", { was: { ...DELETE, ...RESTORE } }, {}],
  ["the removal of restoreFrom", { was: { ...DELETE, ...RESTORE }, edit: { restoreFrom: undefined } }, {}],
  ["scaling down by default", { edit: { replicas: 1 } }, {}],
  ["scaling down with Delete in the same update", { edit: { replicas: 1, ...DELETE } }, {}],
  ["scaling down with consent", { was: DELETE, edit: { replicas: 1 } }, { removed: names(1, 2) }],
  ["a kept claim by default", { facts: { surplusClaims: names(3) } }, {}],
  ["a kept claim with consent", { was: DELETE, facts: { surplusClaims: names(3) } }, { removed: names(3) }],
  [
    "scaling up over a kept claim",
    { edit: { replicas: 5 }, facts: { surplusClaims: names(3, 5) } },
    { replaced: names(3) },
  ],
  ["a repair", { facts: { repairs: names(1) } }, { replaced: names(1) }],
])("the data plan of %s", (_what, edit, expected) => {
  const { hasConsent, migrates, losesSnapshots, ...losses } = dataPlanOf(goalOf(edit), { kind: LOCKSERVER });
  expect({ ...losses, losesSnapshots: losesSnapshots || undefined }).toEqual({
    removed: [],
    replaced: [],
    ...expected,
  });
});

test("an operator's claims are never replaced", () => {
  const goal = goalOf({ edit: { replicas: 5 }, facts: { repairs: names(1), surplusClaims: names(3) } });
  expect(dataPlanOf(goal, { kind: { ...LOCKSERVER, replacesClaims: false } }).replaced).toEqual([]);
});

const surplus = (annotations: object) => (live) =>
  live.surplusClaims.push(oldClaim(3, { ...annotations, ...HOLDS_DATA }));
const snapshots =
  (list: "own" | "borrowed", more = {}) =>
  (live) =>
    live.snapshotClaims[list].push({
      metadata: { name: "topo-backup", uid: "backup", annotations: { ...OURS, ...more } },
      spec: {},
    });
const DESTROY = { intent: "delete", was: DELETE } as const;
const DESTROY_SNAPSHOTS = { intent: "delete", was: backup("Delete") } as const;
const DISCARDS = { discards: true };
const ALL = "old-0+disk old-1+disk old-2+disk";
const replacing = (ordinal: number) => ({
  replacements: [{ name: `data-topo-${ordinal}`, refusalIfUnannounced: "unannounced" }],
});

// Each row gives the UIDs that may go. A claim that is yet to be made goes by its name.
test.each<[string, Edit & Cluster & { work?: DataWork }, string]>([
  ["a destroy by default", { intent: "delete", change: surplus(OURS) }, ""],
  ["a destroy with consent", { ...DESTROY, change: snapshots("own") }, ALL],
  ["a destroy with a removed member's claim", { ...DESTROY, change: surplus(OURS) }, `${ALL} old-3+disk`],
  ["a destroy beside another stack's claim", { ...DESTROY, change: surplus(FOREIGN) }, ALL],
  ["a destroy beside an unmarked claim", { ...DESTROY, change: surplus({}) }, ALL],
  [
    "a destroy that finds no StatefulSet and an unmarked claim",
    {
      ...DESTROY,
      change: (live) => {
        live.primary = undefined;
        live.members[1].claim = newClaim(1, {});
      },
    },
    "old-0+disk old-2+disk",
  ],
  [
    "a destroy after a killed replace that chose Retain",
    {
      ...DESTROY,
      change: (live) => {
        live.members[1].claim = oldClaim(1, { ...OURS, "pulumi-kube-storage/replacement": "Retain" });
      },
    },
    "",
  ],
  ["a destroy with consent for the snapshots", { ...DESTROY_SNAPSHOTS, change: snapshots("own") }, "backup+disk"],
  [
    "a destroy whose snapshot claim another lockserver uses",
    { ...DESTROY_SNAPSHOTS, change: snapshots("own", { "pulumi-kube-storage/shared": "true" }) },
    "",
  ],
  ["a destroy whose snapshot claim is another's", { ...DESTROY_SNAPSHOTS, change: snapshots("borrowed") }, ""],
  ["a discard", { was: { ...DELETE, ...backup("Delete") }, edit: SLOW, work: DISCARDS, change: snapshots("own") }, ALL],
  [
    "a discard beside another stack's claim",
    { was: DELETE, edit: SLOW, work: DISCARDS, change: surplus(FOREIGN) },
    ALL,
  ],
  ["a discard that the claims turn out not to need", { was: DELETE, edit: SLOW }, ""],
  ["a discard without consent", { edit: SLOW, work: DISCARDS }, "refuse"],
  ["a restore without consent over one survivor", { edit: RESTORE, work: DISCARDS, members: "lost ok lost" }, "refuse"],
  [
    "a restore without consent over a claim that may have data",
    { edit: RESTORE, work: DISCARDS, members: "lost held lost" },
    "refuse",
  ],
  [
    "a restore without consent over empty claims",
    { edit: RESTORE, work: DISCARDS, members: "lost lost lost", change: surplus(OURS) },
    "new-0 new-1 new-2",
  ],
  ["scaling down by default", { edit: { replicas: 1 } }, ""],
  ["scaling down with consent", { was: DELETE, edit: { replicas: 1 } }, "old-1+disk old-2+disk"],
  ["a move by default", { edit: MOVE, work: replacing(2) }, "old-2"],
  ["a move with Delete in the same update", { edit: { ...MOVE, ...DELETE }, work: replacing(2) }, "old-2"],
  ["a move with consent", { was: DELETE, edit: MOVE, work: replacing(2) }, "old-2+disk"],
  [
    "a single member's move",
    { was: { replicas: 1 }, edit: MOVE, members: "ok", work: { ...replacing(0), temporary: "data-topo-1" } },
    "old-0 data-topo-1",
  ],
  ["a repair that state announces", { facts: { repairs: names(1) }, work: replacing(1) }, "old-1"],
  [
    "a repair of another member than state announces",
    { was: DELETE, facts: { repairs: names(1) }, work: replacing(2) },
    "refuse",
  ],
  ["a replacement that an earlier run began", { work: { replacements: [{ name: "data-topo-2" }] } }, "old-2"],
])("the deletions of %s", (_what, { work = {}, ...situation }, expected) => {
  const { deletes, findings } = listDeletions(goalOf(situation), liveOf(situation), work);
  const listed = deletes.map(({ name, uid = name, withStorage }) => uid + (withStorage ? "+disk" : ""));
  expect(refusalIn(findings) ? "refuse" : listed.join(" ")).toBe(expected);
});

const CLAIMS = {
  "marked as holding data": newClaim(0, HOLDS_DATA),
  "that state knows": oldClaim(0, {}),
  "that nothing is known of": newClaim(3),
  "without a volume": { ...newClaim(3), spec: {} },
};

test.each<[keyof typeof CLAIMS, string, string, boolean]>([
  ["marked as holding data", "Retain", "Retain", false],
  ["marked as holding data", "Retain", "Delete", false],
  ["marked as holding data", "Delete", "Retain", false],
  ["marked as holding data", "Delete", "Delete", true],
  ["that state knows", "Retain", "Delete", false],
  ["that nothing is known of", "Retain", "Delete", false],
  ["without a volume", "Retain", "Retain", false],
  ["without a volume", "Delete", "Retain", false],
  ["without a volume", "Retain", "Delete", true],
])("a claim %s, in an update from %s to %s, takes its disk along: %s", (claim, before, after, expected) => {
  const goal = goalOf({ was: { volumeRetention: before }, edit: { volumeRetention: after } });
  expect(takesDisk(goal, liveOf(), CLAIMS[claim])).toBe(expected);
});

test.each([
  ["is still lost", "lost lost lost", "restore"],
  ["has come back", "ok ok ok", undefined],
])("a restore with Delete in the same update, when the data that state calls lost %s", (_what, members, expected) => {
  const edit = { ...DELETE, restoreFrom: { claimName: "rescue", file: "a.db" } };
  const live = liveOf({ members });
  const goal = lockserver.resume?.(goalOf({ intent: "replace", edit, facts: { lost: true } }), live);
  expect(dataPlanOf(goal, live).losesAll).toBe(expected);
});

test("a removed member's claim that another stack has taken over is not listed", () => {
  const goal = goalOf({ was: DELETE, facts: { surplusClaims: ["data-topo-3", "data-topo-4"] } });
  const live = liveOf({ change: (seen) => seen.surplusClaims.push(oldClaim(3, FOREIGN), oldClaim(4)) });
  expect(listDeletions(goal, live, {}).deletes.map(({ uid }) => uid)).toEqual(["old-4"]);
});

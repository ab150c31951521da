// Whether an operation restores a snapshot, and whether it may.
import { decideOnClaims } from "../../provider/etcd/lockserver/members/migration";
import { decideOnRestore, sourceDigest } from "../../provider/etcd/lockserver/snapshots/restore-plan";
import { UNKNOWN } from "../../provider/util/json";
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
  type PodState,
  podOf,
  refusalIn,
  valuesOf,
} from "../support/situations";

type Situation = Edit & Cluster & { storageClass?: object };

function decide(situation: Situation) {
  const [goal, live] = [goalOf(situation), liveOf(situation)];
  live.backupClaims.push({ metadata: { name: "rescue" }, spec: {} });
  const storage: any = { classes: [{ metadata: { name: "fast" }, provisioner: "csi", ...situation.storageClass }] };
  return decideOnRestore(goal, live, decideOnClaims(goal, live, storage), storage);
}

function outcomeOf({ findings, discards, restore }: ReturnType<typeof decide>) {
  const refusal = refusalIn(findings);
  if (refusal) return refusal;
  if (!restore) return discards ? "discard" : "keep";
  if (!discards) return "resume";
  return restore.replacesData ? "restore over data" : "restore";
}

type Row = [string, Situation, string | RegExp];

function check(_what: string, situation: Situation, expected: Row[2]) {
  expect(outcomeOf(decide(situation))).toEqual(
    typeof expected === "string" ? expected : expect.stringMatching(expected),
  );
}

const from = (file: string, claimName = "rescue") => ({ restoreFrom: { claimName, file } });
const [A, B] = [from("a.db"), from("b.db")];
const mark = (name: string, args: object) => ({ [`pulumi-kube-storage/${name}`]: sourceDigest(valuesOf(args)) });
const marked = (annotations: object) => (live) => {
  for (const [i, member] of live.members.entries()) member.claim = newClaim(i, { ...OURS, ...annotations });
};
const second = (state: PodState) => (live) => Object.assign(live.members[1], { pod: podOf(1, state) });

const CREATE = { intent: "create", edit: A } as const;
const REPLACE = { intent: "replace", edit: A } as const;
const NOTHING = { members: "absent absent absent", change: (live) => delete live.primary };
const LOST = { members: "lost lost lost", facts: { lost: true } };
const RESTORED = { change: marked({ ...HOLDS_DATA, ...mark("restored", A) }) };
const HAS_DATA = /^refuse.*has data, which restoreFrom would delete/;

test.each<Row>([
  ["a new lockserver", { ...CREATE, ...NOTHING }, "restore"],
  ["all volumes are lost", { ...REPLACE, ...LOST }, "restore"],
  [
    "an empty member has just restarted",
    { ...REPLACE, ...LOST, change: second("found no data, and has just restarted") },
    "restore",
  ],
  [
    "an empty member keeps running",
    { ...REPLACE, ...LOST, change: second("found no data, and now keeps running") },
    HAS_DATA,
  ],
  [
    "etcd has yet to start on a new claim",
    { ...REPLACE, ...LOST, members: "lost held lost" },
    /^refuse.*wait until etcd has started and exited in topo-1/,
  ],
  ["one member survives", { ...REPLACE, members: "lost down lost" }, HAS_DATA],
  ["the claims exist, and no member runs", { ...REPLACE, members: "down down down" }, HAS_DATA],
  [
    "the claim with the snapshot is missing",
    { ...REPLACE, ...LOST, edit: from("a.db", "other") },
    /^refuse.*no claim "other"/,
  ],
  [
    "the empty claims are another stack's",
    {
      ...CREATE,
      members: "lost lost lost",
      change: (live) => {
        marked(FOREIGN)(live);
        live.primary = undefined;
      },
    },
    /^refuse/,
  ],
])("without consent: %s", check);

test.each<Row>([
  ["by default", REPLACE, /^refuse.*in an update of its own/],
  ["with Delete in the same update", { ...REPLACE, edit: { ...A, ...DELETE } }, HAS_DATA],
  ["with Delete taken back", { ...REPLACE, was: DELETE, edit: { ...A, volumeRetention: "Retain" } }, HAS_DATA],
  ["with consent", { ...REPLACE, was: DELETE }, "restore over data"],
  [
    "with consent and retainOnDelete",
    { ...REPLACE, was: DELETE, goal: { retainOnDelete: true } },
    /^refuse.*retainOnDelete/,
  ],
  [
    "with consent, on volumes of no class",
    { ...REPLACE, was: DELETE, edit: { ...A, volume: { storageClassName: "" } } },
    /^refuse.*made by hand/,
  ],
  [
    "with consent, on a class without a provisioner",
    { ...REPLACE, was: DELETE, storageClass: { provisioner: "kubernetes.io/no-provisioner" } },
    /^refuse.*made by hand/,
  ],
  ["in a create, even with Delete", { ...CREATE, was: DELETE }, /^refuse.*never restores over/],
  ["from a file that is not known yet", { ...REPLACE, was: DELETE, edit: from(UNKNOWN) }, "keep"],
])("over data: %s", check);

test.each<Row>([
  ["a later update", { was: { ...A, ...DELETE }, ...RESTORED }, "keep"],
  ["its removal", { was: A, edit: { restoreFrom: undefined }, ...RESTORED }, "keep"],
  ["a run after a kill that came late", { ...REPLACE, was: DELETE, ...RESTORED }, "keep"],
  ["a second loss", { was: A, ...LOST }, "keep"],
  ["a second loss and --replace", { ...CREATE, ...LOST }, "restore"],
  ["a second loss and another file", { ...REPLACE, was: A, edit: B, ...LOST }, "restore"],
  ["--replace over the restored data", { ...CREATE, was: DELETE, ...RESTORED }, "keep"],
  ["another file with consent", { ...REPLACE, was: { ...A, ...DELETE }, edit: B, ...RESTORED }, "restore over data"],
  [
    "a discard",
    { intent: "replace", was: { ...A, ...DELETE }, edit: { size: "5Gi" }, ...RESTORED },
    /^refuse.*still names an earlier snapshot/,
  ],
  ["a rename", { ...CREATE, ...NOTHING, goal: { renamedFrom: goalOf({ was: A }).applied } }, /^refuse.*is a new etcd/],
  [
    "a rename and another file",
    { ...CREATE, ...NOTHING, goal: { renamedFrom: goalOf({ was: B }).applied } },
    "restore",
  ],
])("restoreFrom applies once: %s", check);

/** The old data is gone, and a Job was unpacking a.db on the first member's claim. */
const halfway = (ending?: string) => ({
  members: "absent",
  change(live) {
    marked(mark("restoring", A))(live);
    live.primary = undefined;
    live.helpers.jobs.push({
      metadata: { name: "topo-restore" },
      status: { conditions: [{ type: ending, status: "True" }] },
    });
  },
});

test.each<Row>([
  ["its Job has completed", { ...REPLACE, ...halfway("Complete") }, "resume"],
  ["its Job has failed", { ...REPLACE, ...halfway("Failed") }, "restore"],
  ["its Job has not ended", { ...REPLACE, ...halfway() }, "restore"],
  ["another file is named", { ...REPLACE, edit: B, ...halfway("Complete") }, "restore"],
  ["the volume is to be larger", { ...REPLACE, edit: { ...A, size: "20Gi" }, ...halfway("Complete") }, "restore"],
  [
    "the class is to be another",
    { ...REPLACE, edit: { ...A, volume: { storageClassName: "slow" } }, ...halfway("Complete") },
    "restore",
  ],
  ["the edit is undone", halfway("Complete"), /^refuse.*halfway through a restore, and has no data/],
  ["the edit is undone to an earlier file", { was: B, ...halfway("Complete") }, /^refuse.*another snapshot/],
  ["--replace accepts an empty etcd", { intent: "create", ...halfway("Complete") }, "discard"],
])("an interrupted restore: %s", check);

test.each<[string, Situation, RegExp, boolean]>([
  ["the loss of the data", { ...REPLACE, was: DELETE }, /all of its data is deleted/, true],
  ["the loss of data that is gone", { ...REPLACE, ...LOST }, /all of its data is deleted/, false],
  [
    "a loss that depends on an unknown file",
    { ...REPLACE, was: DELETE, edit: from(UNKNOWN) },
    /all of its data is deleted/,
    true,
  ],
  ["an undo that comes too late", RESTORED, /undoing the edit does not bring that back/, true],
  [
    "a trial volume that stays",
    { ...REPLACE, was: DELETE, storageClass: { reclaimPolicy: "Retain" } },
    /topo-trial-/,
    true,
  ],
  [
    "the revision on etcd 3.5.9",
    { ...REPLACE, ...LOST, edit: { ...A, image: "etcd:v3.5.9" } },
    /revision goes back/,
    true,
  ],
  [
    "the revision on etcd 3.5.10",
    { ...REPLACE, ...LOST, edit: { ...A, image: "etcd:v3.5.10" } },
    /revision goes back/,
    false,
  ],
])("whether the preview warns of %s", (_what, situation, text, expected) => {
  expect(decide(situation).findings.some((one) => one.severity === "warning" && text.test(one.text))).toBe(expected);
});

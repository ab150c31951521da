// Which member changes next, and how. tests/support/situations.ts defines the words for the members.
import { hasProvedItsData } from "../../provider/etcd/lockserver/members/broken";
import { nextStepOfMembers } from "../../provider/etcd/lockserver/members/order";
import { planMembers } from "../../provider/etcd/lockserver/members/plan";
import { listDeletions } from "../../provider/etcd/shared/data-plan";
import {
  type Cluster,
  describeStep,
  type Edit,
  goalOf,
  HOLDS_DATA,
  liveOf,
  oldClaim,
  peerUrl,
  refusalIn,
} from "../support/situations";

const SERVING = "pulumi-kube-storage/serving";

interface Situation extends Edit, Cluster {
  /** The ordinals whose claims are to move to new volumes. */
  moved?: number[];
  /** The ordinals whose pods run old settings. */
  outdated?: number[];
}

/** A step in words, a pattern for a wait or a refusal, or the roster that is written. */
type Row = [string, Situation, string | RegExp | object];

/** Also gives the changes to the Service that come before the step, such as "topo-3 false". */
function decide({ moved = [], outdated = [], ...situation }: Situation) {
  const [goal, live] = [goalOf(situation), liveOf(situation)];
  const { findings, ...work } = planMembers(
    goal,
    live,
    moved.map((i) => live.members[i].claim),
  );
  const listed = listDeletions(goal, live, work);
  const refusal = refusalIn([...findings, ...listed.findings]);
  if (refusal) return { step: refusal };
  const status = { outdated: outdated.map((i) => live.members[i].pod) };
  const serving: string[] = [];
  while (serving.length < 10) {
    const next: any = nextStepOfMembers(goal, live, { ...work, ...listed }, status);
    const labels = next?.write?.patch?.metadata?.labels;
    if (!labels) return { step: describeStep(next), serving };
    next.write.live.metadata.labels = labels;
    serving.push(`${next.write.live.metadata.name} ${labels[SERVING]}`);
  }
  throw new Error(`The pods' labels never settle: ${serving}`);
}

function check(_what: string, situation: Situation, expected: Row[2]) {
  const { step } = decide(situation);
  if (expected instanceof RegExp) expect(step).toMatch(expected);
  else if (typeof expected === "string") expect(step).toBe(expected);
  else expect(step.startsWith("{") ? JSON.parse(step) : step).toEqual({ clusterId: "cluster", ...expected });
}

const scale = (from: number, to: number) => ({ was: { replicas: from }, edit: { replicas: to } });
const joining = (ordinal: number, more = {}) => ({ joining: { name: `topo-${ordinal}`, ...more } });
const rejoining = (ordinal: number, more = {}) =>
  joining(ordinal, { formerId: `first-${ordinal}`, formerClaim: `old-${ordinal}`, ...more });
const invitationFor = (size: number) => Array.from({ length: size }, (_, i) => `topo-${i}=${peerUrl(i)}`).join(",");
const leftOver = (claim: object) => (live) => live.surplusClaims.push(claim);

const UP = scale(3, 5);
const HELD = joining(3, { isHeld: true });
const INVITED = joining(3, { invitation: invitationFor(4) });
const KEPT = { ...UP, facts: { surplusClaims: ["data-topo-3"] }, change: leftOver(oldClaim(3)) };

test.each<Row>([
  ["a healthy etcd of the wanted size is left alone", {}, "nothing"],
  ["the next ordinal is recorded first", UP, { size: 3, ...joining(3) }],
  ["its pod is made, and held", { ...UP, roster: joining(3) }, { size: 4, ...HELD }],
  ["it is not added without a pod", { ...UP, members: "ok ok ok absent", roster: HELD }, /^wait.*topo-3 to start/],
  ["it is added as a learner", { ...UP, members: "ok ok ok held", roster: HELD }, `add ${peerUrl(3)} as a learner`],
  [
    "etcd 3.3 has no learners",
    { ...UP, members: "ok ok ok held", roster: HELD, version: "3.3.27" },
    `add ${peerUrl(3)}`,
  ],
  ["it may start once it is added", { ...UP, members: "ok ok ok added", roster: HELD }, { size: 4, ...INVITED }],
  ["it gets no vote before it starts", { ...UP, members: "ok ok ok added", roster: INVITED }, /^wait.*to start/],
  ["it gets no vote after a crash", { ...UP, members: "ok ok ok crashed-learner", roster: INVITED }, /^wait/],
  ["a learner that answers is promoted", { ...UP, members: "ok ok ok learner", roster: INVITED }, "promote second-3"],
  ["a voter's claim is marked", { ...UP, members: "ok ok ok promoted", roster: INVITED }, "patch data-topo-3"],
  ["then it has joined", { ...UP, members: "ok ok ok joined", roster: INVITED }, { size: 4 }],
  ["only then does the next begin", { ...UP, members: "ok ok ok joined" }, { size: 4, ...joining(4) }],
  ["a removed member's claim is noted", KEPT, { size: 3, ...joining(3, { formerClaim: "old-3" }) }],
  [
    "that claim goes before a pod can mount it",
    { ...KEPT, roster: joining(3, { formerClaim: "old-3", isHeld: true }) },
    "delete data-topo-3",
  ],
  ["a kept claim that state does not know stays", { ...KEPT, facts: {} }, /^refuse.*data-topo-3.*--refresh/],
  ["somebody else's claim stays", { ...KEPT, change: leftOver(oldClaim(3, HOLDS_DATA)) }, /^refuse.*did not make/],
])("scaling up: %s", check);

const DOWN = scale(5, 3);

test.each<Row>([
  ["the last member leaves etcd first", { ...DOWN, members: "ok ok ok ok ok" }, "remove first-4"],
  ["then its pod stops", { ...DOWN, members: "ok ok ok ok removed" }, { size: 4 }],
  ["only then does the next leave", { ...DOWN, members: "ok ok ok ok" }, "remove first-3"],
  ["a leader hands over first", { ...DOWN, members: "ok ok ok ok ok", leader: 4 }, "transfer-leadership first-0"],
  ["the members that leave may be down", { ...DOWN, members: "ok ok ok down down" }, "remove first-4"],
  ["a lost member that leaves is not repaired", { ...DOWN, members: "ok ok ok ok lost" }, "remove first-4"],
  [
    "a lost member that stays is repaired first",
    { ...DOWN, facts: { repairs: ["data-topo-1"] }, members: "ok lost ok ok ok" },
    "remove first-1",
  ],
])("scaling down: %s", check);

const REPAIR = { facts: { repairs: ["data-topo-1"] } };

test.each<Row>([
  ["a member that is only down keeps its data", { members: "ok down ok" }, /^wait: 2 of 3/],
  ["a lost member's old id is removed first", { ...REPAIR, members: "ok lost ok" }, "remove first-1"],
  [
    "a removed member joins again",
    { ...REPAIR, members: "ok removed ok" },
    { size: 3, ...joining(1, { formerClaim: "old-1" }) },
  ],
  [
    "its old data goes",
    { ...REPAIR, members: "ok removed ok", roster: joining(1, { formerClaim: "old-1", isHeld: true }) },
    "delete data-topo-1",
  ],
  [
    "it is added on its new claim",
    { ...REPAIR, members: "ok held ok", roster: joining(1, { formerClaim: "old-1", isHeld: true }) },
    `add ${peerUrl(1)} as a learner`,
  ],
  [
    "it comes before scaling up",
    { ...UP, ...REPAIR, members: "ok removed ok" },
    { size: 3, ...joining(1, { formerClaim: "old-1" }) },
  ],
  [
    "a second lost member leaves etcd before the first starts",
    {
      was: { replicas: 5 },
      facts: { repairs: ["data-topo-1", "data-topo-2"] },
      members: "ok held lost ok ok",
      roster: joining(1, { isHeld: true }),
    },
    "remove first-2",
  ],
  [
    "one that somebody has added again on its old claim keeps it",
    { ...REPAIR, members: "ok ok down", roster: joining(1, { formerClaim: "old-1", isHeld: true }) },
    { size: 3 },
  ],
  ["it needs a refresh to announce it", { members: "ok lost ok" }, /^refuse.*topo-1 lost its volume.*--refresh/],
])("a repair: %s", check);

const SLOW = { volume: { storageClassName: "slow" }, allowVolumeMigration: true };
const MOVE = { edit: SLOW, moved: [0, 1, 2] };
const moving = (more = {}) => ({ moving: true, ...more });
const SINGLE = { was: { replicas: 1 }, edit: SLOW };
const HELPED = moving({ hasHelper: true });

test.each<Row>([
  ["a follower goes first", { ...MOVE, leader: 2, roster: moving() }, { size: 3, ...moving(rejoining(1)) }],
  ["it leaves etcd before its claim goes", { ...MOVE, roster: moving(rejoining(2)) }, "remove first-2"],
  [
    "its pod is held before its claim goes",
    { ...MOVE, members: "ok ok removed", roster: moving(rejoining(2)) },
    { size: 3, ...moving(rejoining(2, { isHeld: true })) },
  ],
  [
    "then its claim goes",
    { ...MOVE, members: "ok ok removed", roster: moving(rejoining(2, { isHeld: true })) },
    "delete data-topo-2",
  ],
  [
    "the leader goes last, and hands over",
    { ...MOVE, moved: [0], members: "ok joined joined", roster: moving(rejoining(0)) },
    "transfer-leadership second-1",
  ],
  ["it ends when all have moved", { edit: SLOW, members: "joined joined joined", roster: moving() }, { size: 3 }],
  [
    "a single member gets a helper",
    { ...SINGLE, moved: [0], members: "ok", roster: moving() },
    { size: 1, ...moving(joining(1)) },
  ],
  [
    "the helper is recorded as one",
    { ...SINGLE, moved: [0], members: "ok", roster: moving(joining(1)) },
    { size: 2, ...HELPED, ...joining(1, { isHeld: true }) },
  ],
  [
    "the single member moves once the helper votes",
    { ...SINGLE, moved: [0], members: "ok joined", roster: HELPED },
    { size: 2, ...HELPED, ...rejoining(0) },
  ],
  [
    "the helper's disk is kept before it votes, although the same update sets Delete",
    {
      ...SINGLE,
      edit: { ...SLOW, volumeRetention: "Delete" },
      moved: [0],
      members: "ok learner",
      roster: { ...HELPED, ...joining(1, { invitation: invitationFor(2) }) },
      change: (live) =>
        live.disks.push({
          metadata: { name: "pvc-new-1" },
          spec: { claimRef: { uid: "new-1" }, persistentVolumeReclaimPolicy: "Delete" },
        }),
    },
    "patch pvc-new-1",
  ],
  ["the helper leaves afterwards", { ...SINGLE, members: "joined joined", roster: HELPED }, "remove second-1"],
  [
    "the helper's claim goes last",
    { ...SINGLE, members: "joined", roster: HELPED, change: leftOver(oldClaim(1)) },
    "delete data-topo-1",
  ],
  [
    "the new volumes must be empty",
    { ...MOVE, edit: { ...SLOW, volume: { dataSource: { kind: "VolumeSnapshot", name: "a" } } } },
    /^refuse.*dataSource/,
  ],
  [
    "the database must fit",
    {
      ...MOVE,
      edit: { ...SLOW, size: "1Gi" },
      change: (live) => Object.assign(live.etcd.statuses[1], { dbSize: 2n ** 29n }),
    },
    /^refuse.*cannot move to volumes of 1Gi/,
  ],
])("a move: %s", check);

test.each<Row>([
  ["a member that was never added is given up", { members: "ok ok ok held", roster: HELD }, { size: 4 }],
  ["a learner is removed", { members: "ok ok ok learner", roster: INVITED }, "remove second-3"],
  ["a new voter finishes joining first", { members: "ok ok ok promoted", roster: INVITED }, "patch data-topo-3"],
  ["then it leaves", { members: "ok ok ok joined" }, "remove second-3"],
  ["a member that has not left for a move stays", { roster: moving(rejoining(2)) }, { size: 3, ...moving() }],
  [
    "one that has left cannot use its data again",
    { members: "ok ok removed", roster: moving(rejoining(2, { isHeld: true })) },
    "delete data-topo-2",
  ],
  [
    "one that has moved moves back",
    { facts: { moving: true }, moved: [2], members: "ok ok joined", roster: moving() },
    { size: 3, ...moving(joining(2, { formerId: "second-2", formerClaim: "new-2" })) },
  ],
  [
    "the helper stays while it alone has the data",
    { was: { replicas: 1 }, members: "held joined", roster: { ...HELPED, ...rejoining(0, { isHeld: true }) } },
    `add ${peerUrl(0)} as a learner`,
  ],
])("an undone edit: %s", check);

const stranger = { id: "stranger", name: "other", url: "http://other:2380", isLearner: true };

test.each<Row>([
  ["scaling up while a member is down", { ...UP, members: "ok down ok" }, /^refuse.*topo-1 is unhealthy/],
  ["scaling down while one that stays is down", { ...DOWN, members: "ok down ok ok ok" }, /^refuse.*topo-1 is unh/],
  ["a move while a member is down", { ...MOVE, members: "ok down ok" }, /^refuse.*topo-1 is unhealthy/],
  ["scaling without a quorum", { ...UP, members: "ok down down" }, /^refuse.*no quorum/],
  ["a repair without a quorum", { ...REPAIR, members: "ok lost down" }, /^refuse.*no quorum/],
  ["most members have lost their data", { members: "ok lost lost" }, /^refuse.*have lost their data/],
  [
    "etcd has a member that is no pod",
    { ...UP, change: (live) => live.etcd.peers.push(stranger) },
    /^refuse.*other:2380/,
  ],
  [
    "etcd's authentication is on",
    { ...UP, change: (live) => Object.assign(live.etcd, { refusal: "user name is empty" }) },
    /^refuse.*user name is empty/,
  ],
  ["a removal would leave one of two voters", { ...scale(3, 1), members: "ok down ok" }, "remove first-1"],
  ["two that stay do not reach each other", { ...DOWN, members: "ok ok ok ok ok", cut: [1, 2] }, /^wait.*not reach/],
  [
    "a resumed move finds another member down",
    { ...MOVE, members: "ok down ok", roster: moving(rejoining(2)) },
    /^wait.*quorum/,
  ],
  [
    "a resumed move of five finds another down",
    { ...MOVE, was: { replicas: 5 }, members: "ok down ok ok ok", roster: moving(rejoining(2)) },
    /^wait.*topo-1 to be healthy/,
  ],
  [
    "the next member would move while another is down",
    { ...MOVE, moved: [0, 1], members: "down ok joined", leader: 2, roster: moving() },
    /^wait/,
  ],
  [
    "a claim would go without a quorum",
    { ...MOVE, members: "ok down removed", roster: moving(rejoining(2, { isHeld: true })) },
    /^wait.*quorum/,
  ],
  [
    "a member would be added while another is down",
    { ...UP, members: "ok down ok held", roster: HELD },
    /^wait.*topo-1/,
  ],
  [
    "the first members have yet to start",
    {
      ...UP,
      intent: "create",
      members: "held held held",
      change: (live) => Object.assign(live, { primary: undefined, etcd: undefined }),
    },
    /^wait/,
  ],
])("the quorum is not put at risk when %s", check);

test.each<Row>([
  ["a healthy three restart before they grow", { ...UP, outdated: [0, 1, 2] }, "delete topo-2"],
  ["a healthy three restart before they move", { ...MOVE, outdated: [0, 1, 2] }, "delete topo-2"],
  [
    "five shrink before they restart",
    { ...DOWN, members: "ok ok ok ok ok", outdated: [0, 1, 2, 3, 4] },
    "remove first-4",
  ],
  ["one grows before it restarts", { ...scale(1, 3), members: "ok", outdated: [0] }, { size: 1, ...joining(1) }],
  [
    "a repair comes before a healthy member's restart",
    { ...REPAIR, members: "ok lost ok", outdated: [0, 2] },
    "remove first-1",
  ],
  [
    "a member that is down restarts at once",
    { ...UP, members: "ok ok ok added", roster: INVITED, outdated: [0, 3] },
    "delete topo-3",
  ],
])("with new settings as well, %s", check);

const inService = (live) => {
  for (const { pod } of live.members) pod.metadata.labels = { [SERVING]: "true" };
};

test.each<[string, Situation, string[]]>([
  [
    "leaves it before it is added",
    { ...UP, members: "ok ok ok held", roster: HELD, change: inService },
    ["topo-3 false"],
  ],
  [
    "stays out as a learner",
    { ...UP, members: "ok ok ok learner", roster: INVITED, change: inService },
    ["topo-3 false"],
  ],
  ["enters it once it has joined", { ...UP, members: "ok ok ok joined", roster: INVITED }, ["topo-3 true"]],
  ["leaves it before it is removed", { ...DOWN, members: "ok ok ok ok ok", change: inService }, ["topo-4 false"]],
])("the client Service: a member %s", (_what, situation, expected) => {
  expect(decide(situation).serving).toEqual(expected);
});

test.each<[string, string, boolean, boolean[]]>([
  ["has started and is not Ready yet", "slow", true, [true, true, true]],
  ["has started and has exited once", "restarting", true, [true, true, true]],
  ["has not started", "unstarted", true, [false, false, false]],
  ["has found no data", "lost", true, [true, true, false]],
  ["is not Ready after the bootstrap", "slow", false, [true, true, false]],
])("the claims that are marked as holding data when the last member %s", (_what, last, bootstraps, expected) => {
  const live = liveOf({ members: `first first ${last}`, roster: { bootstraps } });
  const goal = goalOf({ facts: { claims: {} } });
  expect(live.claims.map((claim) => hasProvedItsData(goal, live, claim))).toEqual(expected);
});

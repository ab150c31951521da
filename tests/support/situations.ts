// Goals and observations of a lockserver named "topo", as plain data for the tables of pure rules.
import type { Goal } from "../../provider/core/goal";
import { normalise } from "../../provider/core/normalise";
import { withMarks } from "../../provider/core/ownership";
import type { Finding } from "../../provider/core/plan";
import type { Next } from "../../provider/core/step";
import { LOCKSERVER } from "../../provider/etcd/lockserver/fields";

export const NOW = Date.UTC(2030, 0, 1);
export const OWNER = { stack: "org/project/stack", resource: "urn:topo", token: "ours" };
export const DELETE = { volumeRetention: "Delete" };

/** The annotations are a stored format, so they are spelled out here. */
export const HOLDS_DATA = { "pulumi-kube-storage/holds-data": "true" };
export const OURS = withMarks({}, OWNER);
export const FOREIGN = withMarks({}, { stack: "org/project/other", resource: "urn:other", token: "theirs" });

/** The values of a program, where `size` and `volume` are short for parts of the claim template. */
export function valuesOf({ size = "10Gi", volume = {}, ...args }: any = {}) {
  const dataVolumeClaimTemplate = { storageClassName: "fast", resources: { requests: { storage: size } }, ...volume };
  const given = { metadata: { name: "topo", namespace: "default" }, dataVolumeClaimTemplate, tls: false, ...args };
  const { values, faults } = normalise(LOCKSERVER.table, given);
  expect(faults).toEqual([]);
  return values;
}

export interface Edit {
  intent?: Goal["intent"];
  /** The arguments that were applied last. */
  was?: any;
  /** What the program changes in them. */
  edit?: any;
  /** By default, state knows the first claim of each member. */
  facts?: any;
  applied?: object;
  goal?: Partial<Goal>;
}

export function goalOf({ intent = "update", was = {}, edit = {}, facts, ...more }: Edit = {}): Goal {
  const claims = Object.fromEntries(
    Array.from({ length: was.replicas ?? 3 }, (_, i) => [`data-topo-${i}`, `old-${i}`]),
  );
  const stored = { uid: "set", token: OWNER.token };
  const applied = { ...stored, values: valuesOf(was), declared: {}, facts: { claims, ...facts }, ...more.applied };
  return {
    table: LOCKSERVER.table,
    label: "topo",
    target: { name: "topo", namespace: "default" },
    intent,
    values: valuesOf({ ...was, ...edit }),
    applied: intent === "create" ? undefined : applied,
    keys: {},
    secrets: [],
    owner: intent === "create" ? OWNER : { ...OWNER, stored },
    retainOnDelete: false,
    run: "run",
    ...more.goal,
  };
}

/** A member's first claim, which is bound and has served. */
export function oldClaim(ordinal: number, annotations: object = { ...OURS, ...HOLDS_DATA }): any {
  const uid = `old-${ordinal}`;
  return {
    metadata: { name: `data-topo-${ordinal}`, uid, annotations },
    spec: { ...(valuesOf().dataVolumeClaimTemplate as object), volumeName: `pvc-${uid}` },
    status: { phase: "Bound" },
  };
}

/** A claim that was made anew under the same name, and is bound. */
export function newClaim(ordinal: number, annotations: object = OURS): any {
  const { metadata, spec, status } = oldClaim(ordinal, annotations);
  const uid = `new-${ordinal}`;
  return { metadata: { ...metadata, uid }, spec: { ...spec, volumeName: `pvc-${uid}` }, status };
}

const runningFor = (milliseconds: number) => ({ running: { startedAt: new Date(NOW - milliseconds).toISOString() } });
const NO_DATA = { terminated: { message: "couldn't find local name" } };
const CONTAINERS = {
  ready: { state: runningFor(3_600_000) },
  running: { state: runningFor(3_600_000) },
  waiting: { state: { waiting: {} } },
  crashed: { state: { waiting: {} }, lastState: { terminated: { message: "out of memory" } } },
  "found no data": { state: { waiting: {} }, lastState: NO_DATA },
  "found no data, and has just restarted": { state: runningFor(1000), lastState: NO_DATA },
  "found no data, and now keeps running": { state: runningFor(60_000), lastState: NO_DATA },
};
export type PodState = keyof typeof CONTAINERS;

export function podOf(ordinal: number, state: PodState): any {
  return {
    metadata: { name: `topo-${ordinal}`, uid: `pod-${ordinal}` },
    spec: { nodeName: "node", containers: [{ name: "etcd", readinessProbe: {} }] },
    status: {
      podIP: `10.0.0.${ordinal}`,
      conditions: [{ type: "Ready", status: state === "ready" ? "True" : "False" }],
      containerStatuses: [{ name: "etcd", ...CONTAINERS[state] }],
    },
  };
}

export function peerUrl(ordinal: number, isSecure = false) {
  const host = `topo-${ordinal}.topo-peer.default.svc`;
  return isSecure ? `https://${host}:2382` : `http://${host}:2380`;
}

interface MemberKind {
  claim?: (ordinal: number) => any;
  pod?: PodState;
  /** Its entry in etcd's member list. The id is `first-N` unless it has joined again. */
  peer?: { isNew?: boolean; isLearner?: boolean; hasStarted?: boolean };
}

const MEMBERS: Record<string, MemberKind> = {
  ok: { claim: oldClaim, pod: "ready", peer: {} },
  down: { claim: oldClaim, pod: "crashed", peer: {} },
  /** Its claim came back empty, and etcd still lists it. */
  lost: { claim: newClaim, pod: "found no data", peer: {} },
  /** It has its data, and etcd no longer lists it. */
  removed: { claim: oldClaim, pod: "crashed" },
  absent: {},
  // These are the members of an etcd that is bootstrapping.
  first: { claim: newClaim, pod: "ready", peer: {} },
  slow: { claim: newClaim, pod: "running", peer: {} },
  restarting: { claim: newClaim, pod: "crashed", peer: {} },
  unstarted: { claim: newClaim, pod: "waiting", peer: { hasStarted: false } },
  // The rest are the stages of joining on a new claim.
  held: { claim: newClaim, pod: "waiting" },
  added: { claim: newClaim, pod: "waiting", peer: { isNew: true, isLearner: true, hasStarted: false } },
  learner: { claim: newClaim, pod: "running", peer: { isNew: true, isLearner: true } },
  "crashed-learner": { claim: newClaim, pod: "crashed", peer: { isNew: true, isLearner: true } },
  promoted: { claim: newClaim, pod: "ready", peer: { isNew: true } },
  joined: { claim: (i) => newClaim(i, { ...OURS, ...HOLDS_DATA }), pod: "ready", peer: { isNew: true } },
};

export interface Cluster {
  /** A word of `MEMBERS` for each member. */
  members?: string;
  /** The ordinal that leads if there is a quorum. By default it is the first that can. */
  leader?: number;
  /** The first of these two does not reach the second. */
  cut?: [number, number];
  version?: string;
  roster?: object;
  /** Changes the observation in a way that nothing above can say. */
  change?(live: any): unknown;
}

export function liveOf({ members: words = "ok ok ok", leader, cut, version = "3.6.14", roster, change }: Cluster = {}) {
  const kinds = words.split(" ").map((word) => MEMBERS[word]);
  const members = kinds.map(({ claim, pod }, i) => ({
    name: `topo-${i}`,
    claimName: `data-topo-${i}`,
    claim: claim?.(i),
    pod: pod && podOf(i, pod),
  }));
  const idOf = (i: number) => `${kinds[i].peer?.isNew ? "second" : "first"}-${i}`;
  const listed = [...kinds.keys()].filter((i) => kinds[i].peer);
  const answering = listed.filter((i) => ["ready", "running"].includes(kinds[i].pod ?? ""));
  const votes = (i: number) => !kinds[i].peer?.isLearner;
  const hasQuorum = answering.filter(votes).length > listed.filter(votes).length / 2;
  const leaderId = hasQuorum ? idOf(leader ?? answering.filter(votes)[0]) : undefined;
  const statuses = answering.map((i) => ({
    id: idOf(i),
    pod: members[i].pod,
    prefix: "/v3",
    clusterId: "cluster",
    leader: leaderId,
    version,
    dbSize: 2n ** 20n,
    reaches: answering.filter((other) => cut?.[0] !== i || cut[1] !== other).map(idOf),
  }));
  const peers = listed.map((i) => {
    const { isLearner = false, hasStarted = true } = kinds[i].peer ?? {};
    return { id: idOf(i), name: `topo-${i}`, url: peerUrl(i), isLearner, hasStarted };
  });
  const live: any = {
    kind: LOCKSERVER,
    at: NOW,
    primary: {
      metadata: { name: "topo", uid: "set", annotations: OURS },
      spec: { template: { spec: { containers: [{ name: "etcd" }] } } },
    },
    members,
    surplusClaims: [],
    surplusPods: [],
    snapshotClaims: { own: [], borrowed: [] },
    disks: [],
    companions: [],
    secrets: [],
    backupClaims: [],
    copies: [],
    helpers: { jobs: [], pods: [], claims: [] },
    roster: { size: members.length, clusterId: "cluster", ...roster },
    etcd: { statuses, peers, leader: statuses.find(({ id }) => id === leaderId), alarms: [] },
  };
  change?.(live);
  return { ...live, claims: live.members.flatMap(({ claim }) => claim ?? []) };
}

export function refusalIn(findings: readonly Finding[]): string | undefined {
  const texts = findings.flatMap(({ severity, text }) => (["refusal", "obstacle"].includes(severity) ? text : []));
  return texts.length > 0 ? `refuse: ${texts.join(" ")}` : undefined;
}

/** What a step sends, such as "remove first-2" or "delete data-topo-2". The roster's writes are left as JSON. */
export function describeStep(step: Next | undefined): string {
  if (!step || step.action === "done") return "nothing";
  if (step.action === "wait") return `wait: ${step.status}`;
  if (step.action === "fail") return `fail: ${step.reason}`;
  const { verb, live, object, path, body } = step.write as any;
  if (verb === "create" && object.data?.roster) return object.data.roster;
  if (verb !== "post") return `${verb} ${(live ?? object).metadata.name}`;
  const words = [path.split("/").at(-1), body.ID, body.targetID, body.peerURLs, body.isLearner && "as a learner"];
  return words.filter(Boolean).join(" ");
}

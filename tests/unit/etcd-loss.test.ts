// The etcd-io operator's pods have no probe, so an empty member is Ready from each start until its crash.
import { lossOf } from "../../provider/etcd/shared/loss";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const STORED = { "data-0": "old-0", "data-1": "old-1", "data-2": "old-2" };
const GOAL: any = { applied: { facts: { claims: STORED } } };

interface Situation {
  /** For how many seconds the member with the new claim has run. */
  age: number;
  /** The members that answer and follow the leader. Undefined if etcd cannot be asked. */
  voters?: number[];
  hasProbe?: boolean;
}

/** Three Ready members, of which the second has a new claim. */
function afterLoss({ age, voters, hasProbe }: Situation): any {
  const members = [0, 1, 2].map((ordinal) => {
    const [name, claimName] = [`store-${ordinal}`, `data-${ordinal}`];
    const startedAt = new Date(NOW - (ordinal === 1 ? age : 3600) * 1000).toISOString();
    const pod = {
      metadata: { name },
      spec: { containers: [{ name: "etcd", readinessProbe: hasProbe ? {} : undefined }] },
      status: {
        conditions: [{ type: "Ready", status: "True" }],
        containerStatuses: [{ name: "etcd", state: { running: { startedAt } } }],
      },
    };
    const metadata = { name: claimName, uid: ordinal === 1 ? "new-1" : STORED[claimName] };
    return { name, claimName, pod, claim: { metadata, spec: { volumeName: name }, status: { phase: "Bound" } } };
  });
  const statuses = voters?.map((at) => ({ pod: members[at].pod, id: `${at}`, leader: "0", clusterId: "one" }));
  const peers = ["0", "1", "2"].map((id) => ({ id }));
  return { at: NOW, members, etcd: statuses && { statuses, leader: statuses[0], peers } };
}

test.each<[string, Situation]>([
  ["has just started", { age: 1 }],
  ["runs and does not vote", { age: 60, voters: [0, 2] }],
  ["has just started in an etcd that does not answer", { age: 1, voters: [] }],
])("a member without a probe is still lost if it %s", (_, situation) => {
  expect(lossOf(GOAL, afterLoss(situation))).toEqual({ members: ["store-1"], total: false, claims: STORED });
});

test.each<[string, Situation]>([
  ["votes", { age: 1, voters: [0, 1, 2] }],
  ["keeps running, where etcd cannot be asked", { age: 60 }],
  ["keeps running in an etcd that does not answer", { age: 60, voters: [] }],
  ["passes a probe", { age: 1, hasProbe: true }],
])("a member with a new claim has rejoined if it %s", (_, situation) => {
  const claims = { ...STORED, "data-1": "new-1" };
  expect(lossOf(GOAL, afterLoss(situation))).toEqual({ members: [], total: false, claims });
});

import { type ClaimState, stateOf } from "../../provider/etcd/shared/claim-state";
import { HOLDS_DATA, newClaim, oldClaim, type PodState, podOf } from "../support/situations";

const RESTORING = { "pulumi-kube-storage/restoring": "digest" };
const SAVED = { "pulumi-kube-storage/saved-and-stopped": "topo-before-1.db" };
const IN_STATE = { "data-topo-0": "old-0" };

const withSpec = (spec: object, annotations = {}) => ({ ...newClaim(0, annotations), spec });
const exited = (message: string) => ({
  metadata: {},
  status: { containerStatuses: [{ name: "etcd", state: { terminated: { message } } }] },
});

type Row = [ClaimState, string, { claim?: any; pod?: any; stored?: Record<string, string> }];

function check(expected: ClaimState, _what: string, { claim, pod, stored }: Row[2]) {
  expect(stateOf({ claimName: "data-topo-0", claim, pod }, stored)).toBe(expected);
}

const fresh = (state: PodState) => ({ claim: newClaim(0), pod: podOf(0, state) });

test.each<Row>([
  ["unbound", "there is no claim", {}],
  ["unbound", "it has no volume", { claim: withSpec({}) }],
  ["unbound", "state knows only other claims", { claim: withSpec({}), stored: { "data-topo-1": "old-1" } }],
  ["unproven", "it is being filled from a dataSource", { claim: withSpec({ dataSource: { name: "a" } }) }],
  ["unproven", "it is being filled from a dataSourceRef", { claim: withSpec({ dataSourceRef: { name: "a" } }) }],
  ["unproven", "it is bound and has no pod", { claim: newClaim(0) }],
  ["unproven", "etcd has yet to start on it", fresh("waiting")],
  ["unproven", "its member is Ready, and it has no mark yet", fresh("ready")],
  ["unproven", "etcd has crashed for another reason", fresh("crashed")],
  ["unproven", "etcd found no data once, and runs now", fresh("found no data, and now keeps running")],
  ["empty", "etcd found no data, and waits in its back-off", fresh("found no data")],
  [
    "empty",
    "etcd has just exited as a member that the others know",
    { claim: newClaim(0), pod: exited("member 1 has already been bootstrapped") },
  ],
  ["restoring", "a restore has marked it", { claim: newClaim(0, RESTORING) }],
  ["serving", "it is marked as holding data", { claim: newClaim(0, HOLDS_DATA) }],
  ["serving", "state knows its UID", { claim: { ...oldClaim(0, {}), spec: { volumeName: "disk" } }, stored: IN_STATE }],
  [
    "serving",
    "it is bound to the volume that state knows",
    { claim: withSpec({ volumeName: "pvc-old-0" }), stored: IN_STATE },
  ],
  ["saved", "a discard has saved it and stopped its member", { claim: oldClaim(0, { ...HOLDS_DATA, ...SAVED }) }],
  ["saved", "the same, and only state knows of its data", { claim: oldClaim(0, SAVED), stored: IN_STATE }],
  [
    "serving",
    "it has an earlier release's mark of a snapshot",
    { claim: oldClaim(0, { ...HOLDS_DATA, "pulumi-kube-storage/saved": "a.db" }) },
  ],
  ["lost", "state knows a claim that is gone", { stored: IN_STATE }],
  ["lost", "state knows another volume", { claim: newClaim(0), stored: IN_STATE }],
])("a claim is %s when %s", check);

test.each<Row>([
  ["serving", "lost", { claim: newClaim(0, HOLDS_DATA), stored: IN_STATE }],
  ["serving", "restoring", { claim: newClaim(0, { ...HOLDS_DATA, ...RESTORING }) }],
  ["serving", "empty", { claim: oldClaim(0), pod: podOf(0, "found no data") }],
  ["saved", "restoring", { claim: oldClaim(0, { ...HOLDS_DATA, ...SAVED, ...RESTORING }) }],
  ["lost", "saved", { claim: newClaim(0, SAVED), stored: IN_STATE }],
  ["lost", "restoring", { claim: newClaim(0, RESTORING), stored: IN_STATE }],
  ["lost", "unbound", { claim: withSpec({}), stored: IN_STATE }],
  ["lost", "empty", { ...fresh("found no data"), stored: IN_STATE }],
  ["lost", "unproven", { ...fresh("ready"), stored: IN_STATE }],
  ["restoring", "unbound", { claim: withSpec({}, RESTORING) }],
  ["restoring", "empty", { claim: newClaim(0, RESTORING), pod: podOf(0, "found no data") }],
  ["unbound", "empty", { claim: withSpec({}), pod: podOf(0, "found no data") }],
])("a claim is %s although it also looks %s", check);

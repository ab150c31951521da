// The rules that follow from real nodes: links between members, lost nodes, spreading, and the pods' probes.
import { knowsLinks, whyNeeded } from "../../provider/etcd/shared/links";
import { isOnLostNode } from "../../provider/etcd/shared/lost-node";
import { spreadNotice } from "../../provider/etcd/shared/spread";
import { merge } from "../model/json";
import { ModelLockserver, programOf } from "../model/lockserver";

/** For each member, the ordinals that it reaches, or "-" if it does not answer. Member 0 leads. */
function etcdOf(text: string): any {
  const words = text.split(" ");
  const peers = words.map((_, id) => ({ id: String(id), name: `m${id}` }));
  const statuses = words.flatMap((word, id) =>
    word === "-" ? [] : { id: String(id), leader: "0", pod: { metadata: { name: `m${id}` } }, reaches: [...word] },
  );
  return { peers, statuses, leader: words[0] === "-" ? undefined : statuses[0] };
}

test.each([
  ["12 02 01", 0, undefined],
  ["12 0 0", 0, "m1 does not reach m2"],
  ["12 02 0", 0, "m2 does not reach m1"],
  ["12 0 0", 1, undefined],
  ["12 - 01", 2, "m1 does not answer, or not follow the leader"],
  ["2 - 0", 1, undefined],
  ["- 2 1", 1, "etcd has no quorum"],
  ["1234 0234 0134 012 012", 0, "m3 does not reach m4"],
])("where the members reach %s, member %i is needed because: %s", (links, leaving, reason) => {
  const etcd = etcdOf(links);
  const others = etcd.peers.map(({ name }) => name).filter((name) => name !== `m${leaving}`);
  expect(whyNeeded(etcd, `m${leaving}`, others)).toBe(reason);
});

test("a member of etcd 3.3 does not say whom it reaches, which calls for a wait and does not stop an upgrade", () => {
  const etcd = etcdOf("12 02 01");
  expect(knowsLinks(etcd)).toBe(true);
  etcd.statuses[0].reaches = undefined;
  expect([knowsLinks(etcd), whyNeeded(etcd, "m1", ["m0", "m2"])]).toEqual([false, undefined]);
});

test("a member whose peers run in other clusters has to reach them itself", () => {
  expect([whyNeeded(etcdOf("12 - -"), "m0", []), whyNeeded(etcdOf("1 - -"), "m0", [])]).toEqual([
    undefined,
    "m0 does not reach m2",
  ]);
});

test("where etcd cannot be asked, a restart waits a minute", async () => {
  const topo = await ModelLockserver.create({ tls: false });
  for (const name of ["topo-0", "topo-1", "topo-2"]) {
    const containers = [{ ...topo.get("Pod", name).spec.containers[0], lifecycle: { preStop: {} } }];
    topo.edit("Pod", name, { metadata: { labels: { "controller-revision-hash": "earlier" } }, spec: { containers } });
  }
  topo.cluster.settle();
  topo.canReachEtcd = false;
  const start = topo.server.now;
  await topo.update({ tls: false });
  const restart = topo.writes.find(({ method }) => method !== "PATCH");
  expect(restart).toMatchObject({ method: "DELETE", target: "pods/topo-2", at: start + 60_000 });
});

describe("a link that etcd goes on reporting as down", () => {
  const BOTH_ENDS: [string, string][] = [
    ["topo-2", "topo-0"],
    ["topo-0", "topo-2"],
  ];
  /** `logOf` gives what every member has logged about a peer with that id. */
  const roll = async (misreported: [string, string][], logOf = (_id: string) => "") => {
    const topo = await ModelLockserver.create({ tls: false });
    const [{ etcd }] = topo.cluster.node.data.values();
    etcd.misreported = misreported;
    topo.cluster.writers.logOf = () => etcd.members.map(({ id }) => logOf(Number(id).toString(16))).join("\n");
    const program = programOf({ tls: false, annotations: { generation: "2" } }, { customTimeouts: { update: "10m" } });
    return { topo, result: await topo.stack.up(program, { mayFail: true }) };
  };

  test("holds a roll up only until DNS has caught up, if the other end reports it as up", async () => {
    const { topo, result } = await roll([["topo-2", "topo-0"]]);
    expect(result.errors()).toBe("");
    const { state } = topo.get("Pod", "topo-0").status.containerStatuses[0];
    expect(topo.server.now - Date.parse(state.running.startedAt)).toBeGreaterThanOrEqual(60_000);
  });

  // These are the lines of etcd 3.4.16 and 3.6.
  const plain = (id: string, event = "established a", end = "reader") =>
    `2027-01-01 07:01:56.139346 I | rafthttp: ${event} TCP streaming connection with peer ${id} (stream Message ${end})`;
  const json = (id: string, event = "established", end = "reader") =>
    `{"level":"info","caller":"rafthttp/stream.go:411","msg":"${event} TCP streaming connection with remote peer","stream-${end}-type":"stream Message","local-member-id":"667880157b8812c8","remote-peer-id":"${id}"}`;

  test.each([
    ["plain", (id: string) => [plain(id, "lost the"), plain(id)].join("\n")],
    ["JSON", (id: string) => [json(id, "lost"), json(id)].join("\n")],
  ])("holds it up no longer if both ends do, and the %s log has the stream as open", async (_format, logOf) => {
    expect((await roll(BOTH_ENDS, logOf)).result.errors()).toBe("");
  });

  test.each([
    ["says nothing", () => ""],
    [
      "has the stream as lost",
      (id: string) => [plain(id), plain(id, "lost the"), json(id), json(id, "lost")].join("\n"),
    ],
    [
      "has only the peer's stream",
      (id: string) => [plain(id, undefined, "writer"), json(id, undefined, "writer")].join("\n"),
    ],
  ])("stops a roll if both ends agree, and the log %s", async (_what, logOf) => {
    const { result } = await roll(BOTH_ENDS, logOf);
    expect(result.errors()).toMatch(/not ready in time.*topo-0 does not reach topo-2/);
    expect(result.errors()).toMatch(/delete the pod of one of those two, but not that of the leader topo-\d/);
  });
});

const NOW = Date.parse("2026-01-01T00:10:00Z");
const conditions = (ready: string, containersReady: string, reason?: string) => [
  { type: "Ready", status: ready, reason },
  { type: "ContainersReady", status: containersReady },
];

test.each([
  ["is Ready", {}, conditions("True", "True"), false],
  ["fails its probe", {}, conditions("False", "False"), false],
  ["waits for a readiness gate", {}, conditions("False", "True", "ReadinessGatesNotReady"), false],
  ["the node controller has given up on", {}, conditions("False", "True"), true],
  ["is stopping", { deletionTimestamp: "2026-01-01T00:09:50Z" }, conditions("True", "True"), false],
  [
    "has long outstayed its grace period",
    { deletionTimestamp: "2026-01-01T00:09:00Z" },
    conditions("True", "True"),
    true,
  ],
  ["a finalizer holds", { deletionTimestamp: "2026-01-01T00:09:00Z", finalizers: ["a/b"] }, [], false],
])("a pod that %s", (_, metadata, conditions, isLost) => {
  expect(isOnLostNode({ metadata, spec: { nodeName: "a1" }, status: { conditions } } as any, NOW)).toBe(isLost);
});

// A node's name starts with its zone.
test.each([
  ["a1 b1 c1", "a1 b1 c1", undefined],
  ["a1 a1 b1", "a1 b1 c1", "warning: would lose its quorum with the node a1, which has m0 and m1"],
  ["a1 a2 b1", "a1 a2 b1 c1", "warning: would lose its quorum with the zone a, which has m0 and m1"],
  ["a1 a2 b1", "a1 a2 b1", "info: would lose its quorum with the zone a, which has m0 and m1"],
  ["a1 a2 a3", "a1 a2 a3", undefined],
  ["a1 a1 a1", "a1", undefined],
  ["a1 a1 b1 b1 c1", "a1 b1 c1", undefined],
  ["a1", "a1 b1 c1", undefined],
  ["a1 b1 b1", undefined, "warning: would lose its quorum with the node b1, which has m1 and m2"],
])("members on %s, of the nodes %s: %s", (places, available, expected) => {
  const pods: any[] = places.split(" ").map((nodeName, i) => ({ metadata: { name: `m${i}` }, spec: { nodeName } }));
  const nodes = available
    ?.split(" ")
    .map((name) => ({ metadata: { name, labels: { "topology.kubernetes.io/zone": name[0] } } }));
  const notice = spreadNotice(pods, nodes, "");
  expect(notice && `${notice.severity}: ${notice.problem}`).toBe(expected);
});

test.each([
  [undefined, "/readyz"],
  ["etcd:v3.5.19", "/readyz"],
  ["etcd:v3.5.18", "/health?exclude=NOSPACE"],
  ["etcd:v3.4.45", "/health?exclude=NOSPACE"],
  ["etcd:latest", "/health?exclude=NOSPACE"],
])("the image %s is probed at %s", async (image, path) => {
  const { etcdContainer } = await ModelLockserver.create({ tls: false, image });
  expect(etcdContainer.readinessProbe.httpGet.path).toBe(path);
});

test("the pod template is the released one, since any change restarts every user's etcd", async () => {
  const topo = new ModelLockserver();
  await topo.stack.up(programOf({ tls: false }));
  // What was sent, since the live object also has the server's defaults.
  const sent = topo.writes.filter(({ target }) => target === "statefulsets/topo").map(({ body }) => body);
  const { template } = JSON.parse(JSON.stringify(sent)).reduce(merge).spec;
  expect(template).toEqual(require("../fixtures/format-4/sealed-pod-template.json"));
  // etcd's release notes name this as its primary registry.
  expect(template.spec.containers[0].image).toMatch(/^gcr\.io\/etcd-development\/etcd:/);
});

// The stages through which TLS is turned on or off, and through which the CA changes.
import { createAuthority } from "../../dev/sandbox/certificates";
import { bundleOf } from "../../provider/etcd/client/certificates";
import type { TlsSettings } from "../../provider/etcd/client/mounted-tls";
import { podsOnOtherScheme, switchPeerUrl, waitForPeerUrls } from "../../provider/etcd/lockserver/tls/peers";
import { tlsAnnotations, tlsFlags, tlsVolumes } from "../../provider/etcd/lockserver/tls/pod";
import { wantedTls } from "../../provider/etcd/lockserver/tls/stages";
import { type Cluster, describeStep, goalOf, liveOf, peerUrl } from "../support/situations";

/** The CAs by generation. */
const authorities: Record<string, string> = {};

beforeAll(async () => {
  for (const generation of "123") authorities[generation] = bundleOf((await createAuthority()).cert);
});

// A stage is "plain", or such as "both:1/12": it serves both schemes, presents CA 1's certificates, and trusts 1 and 2.
const partsOf = (stage: string) => stage.split(/[:/]/);

function settingsOf(stage: string): TlsSettings | undefined {
  const [schemes, presented, trusted] = partsOf(stage);
  if (schemes === "plain") return undefined;
  const trust = bundleOf(...[...trusted].map((generation) => authorities[generation]));
  const [server, peer, isBoth] = [`topo-server-${presented}`, `topo-peer-${presented}`, schemes === "both"];
  return { server, peer, clientTrust: trust, peerTrust: trust, plainPeers: isBoth, plainClients: isBoth };
}

function nameOf(tls: TlsSettings | undefined): string {
  if (!tls) return "plain";
  const trusted = Object.keys(authorities).filter((generation) => tls.peerTrust.includes(authorities[generation]));
  expect([tls.clientTrust, tls.server.at(-1)]).toEqual([tls.peerTrust, tls.peer.at(-1)]);
  return `${tls.plainPeers ? "both" : "tls"}:${tls.peer.at(-1)}/${trusted.join("")}`;
}

function templateOf(stage: string) {
  const tls = settingsOf(stage);
  const args = Object.entries(tls ? tlsFlags(tls) : {}).map(([flag, value]) => `--${flag}=${value}`);
  return {
    metadata: { annotations: tlsAnnotations(tls) },
    spec: { containers: [{ name: "etcd", args }], volumes: tlsVolumes(tls) },
  };
}

interface State extends Cluster {
  template: string;
  /** The stage that each pod runs. By default, all run the template's. */
  pods?: string;
  /** The scheme of each peer URL. By default, they are secure where the template serves only TLS. */
  urls?: string;
}

function observe({ template, pods, urls, change, ...cluster }: State) {
  const live = liveOf(cluster);
  live.primary.spec.template = templateOf(template);
  live.members.forEach(({ pod }, i) => {
    const { metadata, spec } = templateOf(pods?.split(" ")[i] ?? template);
    Object.assign(pod, { metadata: { ...pod.metadata, ...metadata }, spec });
    live.etcd.peers[i].url = peerUrl(i, urls ? urls.split(" ")[i] === "https" : template.startsWith("tls"));
  });
  live.secrets = Object.entries(authorities).flatMap(([generation, pem]) =>
    ["server", "peer"].map((role) => ({
      metadata: { name: `topo-${role}-${generation}` },
      data: { "ca.crt": btoa(pem) },
    })),
  );
  change?.(live);
  return live;
}

type Tls = false | object;
const goalFor = (tls: Tls) => goalOf({ edit: { tls } });
const [OFF, ON, CA_2, CA_3] = [false as const, {}, { caGeneration: 2 }, { caGeneration: 3 }];
const [BOTH, TLS] = ["both:1/1", "tls:1/1"];
const SECURE = "https https https";
const JOINING = { joining: { name: "topo-2" } };
const without = (part: object) => (live) => Object.assign(live, part);

test.each<[string, State, Tls, string]>([
  ["plain stays plain", { template: "plain" }, OFF, "plain"],
  ["TLS stays TLS", { template: TLS }, ON, TLS],
  ["a new etcd starts with TLS", { template: "plain", change: without({ primary: undefined, claims: [] }) }, ON, TLS],
  ["turning on begins with both schemes", { template: "plain" }, ON, BOTH],
  ["it waits for the last peer URL", { template: BOTH, urls: "https https http" }, ON, BOTH],
  [
    "it waits while etcd cannot be asked",
    { template: BOTH, urls: SECURE, change: without({ etcd: undefined }) },
    ON,
    BOTH,
  ],
  ["it waits for a pod that is still plain", { template: BOTH, urls: SECURE, pods: `plain ${BOTH} ${BOTH}` }, ON, BOTH],
  ["it ends once all peer URLs are secure", { template: BOTH, urls: SECURE }, ON, TLS],
  ["turning off begins with both schemes", { template: TLS }, OFF, BOTH],
  ["it waits for the last secure peer URL", { template: BOTH, urls: "http http https" }, OFF, BOTH],
  ["it ends once all peer URLs are plain", { template: BOTH }, OFF, "plain"],
  ["turning on is undone in its first restart", { template: BOTH, pods: `plain plain ${BOTH}` }, OFF, "plain"],
  ["turning on is undone in its last restart", { template: TLS, pods: `${BOTH} ${BOTH} ${TLS}` }, OFF, BOTH],
  [
    "turning off is undone in its first restart",
    { template: BOTH, pods: `${TLS} ${TLS} ${BOTH}`, urls: SECURE },
    ON,
    TLS,
  ],
  ["turning off is undone in its last restart", { template: "plain", pods: `${BOTH} ${BOTH} plain` }, ON, BOTH],
  ["a single member turns on in one restart", { template: "plain", members: "ok" }, ON, TLS],
  ["a single member turns off in one restart", { template: TLS, members: "ok" }, OFF, "plain"],
  ["a joining member delays turning on", { template: "plain", roster: JOINING }, ON, "plain"],
  ["a joining member delays turning off", { template: TLS, roster: JOINING }, OFF, TLS],
  ["a new CA is trusted first", { template: TLS }, CA_2, "tls:1/12"],
  [
    "it is not presented until all trust it",
    { template: "tls:1/12", pods: `${TLS} tls:1/12 tls:1/12` },
    CA_2,
    "tls:1/12",
  ],
  [
    "nor while a pod is missing",
    { template: "tls:1/12", change: (live) => delete live.members[0].pod },
    CA_2,
    "tls:1/12",
  ],
  ["nor under keepOldCa", { template: "tls:1/12" }, { ...CA_2, keepOldCa: true }, "tls:1/12"],
  ["then it is presented", { template: "tls:1/12" }, CA_2, "tls:2/12"],
  [
    "the old CA is trusted while one presents it",
    { template: "tls:2/12", pods: "tls:1/12 tls:2/12 tls:2/12" },
    CA_2,
    "tls:2/12",
  ],
  ["then the old CA is dropped", { template: "tls:2/12" }, CA_2, "tls:2/2"],
  ["nothing changes while the new Secrets are missing", { template: TLS, change: without({ secrets: [] }) }, CA_2, TLS],
  ["a new CA is undone in its first restart", { template: "tls:1/12", pods: `${TLS} ${TLS} tls:1/12` }, ON, TLS],
  [
    "a new CA is undone in its second restart",
    { template: "tls:2/12", pods: "tls:1/12 tls:1/12 tls:2/12" },
    ON,
    "tls:1/12",
  ],
  [
    "a new CA is undone in its last restart",
    { template: "tls:2/2", pods: "tls:2/12 tls:2/12 tls:2/2" },
    ON,
    "tls:2/12",
  ],
  [
    "a third CA is trusted beside both",
    { template: "tls:2/12", pods: "tls:1/12 tls:1/12 tls:2/12" },
    CA_3,
    "tls:2/123",
  ],
])("the next stage: %s", (_what, state, tls, expected) => {
  expect(nameOf(wantedTls(goalFor(tls), observe(state)))).toBe(expected);
});

test.each<[string, State, Tls, boolean]>([
  ["are served while TLS is turned on", { template: "plain" }, ON, true],
  ["are locked out at the end", { template: BOTH, urls: SECURE }, ON, false],
  ["stay under allowPlainClients", { template: BOTH, urls: SECURE }, { allowPlainClients: true }, true],
  ["are not let in early while a member joins", { template: TLS, roster: JOINING }, OFF, false],
])("plain clients %s", (_what, state, tls, expected) => {
  expect(wantedTls(goalFor(tls), observe(state))?.plainClients).toBe(expected);
});

const update = (ordinal: number, isSecure: boolean) => `update first-${ordinal} ${peerUrl(ordinal, isSecure)}`;

test.each<[string, State, Tls, string]>([
  ["turn secure one at a time", { template: BOTH, urls: "https http http" }, ON, update(1, true)],
  ["stay plain while a pod is plain", { template: BOTH, pods: `plain ${BOTH} ${BOTH}` }, ON, "wait"],
  ["stay plain while a member is down", { template: BOTH, members: "ok ok down" }, ON, "wait"],
  ["stay while a member joins", { template: BOTH, roster: JOINING }, ON, "wait"],
  ["stay without a quorum", { template: BOTH, urls: SECURE, members: "ok down down" }, OFF, "wait"],
  [
    "turn plain only where the pod listens for that",
    { template: BOTH, urls: SECURE, pods: `${TLS} ${TLS} ${BOTH}` },
    OFF,
    update(2, false),
  ],
  [
    "turn plain although a member is down",
    { template: BOTH, urls: "http http https", members: "ok ok down" },
    OFF,
    update(2, false),
  ],
  ["follow a single member's restart", { template: TLS, members: "ok", urls: "http" }, ON, update(0, true)],
  ["are left alone once they match", { template: TLS }, ON, "nothing"],
])("peer URLs %s", (_what, state, tls, expected) => {
  const [goal, live] = [goalFor(tls), observe(state)];
  expect(describeStep(switchPeerUrl(goal, live) ?? waitForPeerUrls(goal, live)).split(": ")[0]).toBe(expected);
});

test.each([
  ["plain", [2]],
  [BOTH, []],
  [TLS, [0]],
])(
  "of a plain pod, one with both schemes and one with TLS, a member at %s cannot talk with %j",
  (template, ordinals) => {
    const live = observe({ template, pods: `plain ${BOTH} ${TLS}` });
    expect(podsOnOtherScheme(live)).toEqual(ordinals.map((i) => live.members[i].pod));
  },
);

type Moment = Required<Pick<State, "template" | "pods" | "urls">>;

function settledAt(stage: string): Moment {
  return { template: stage, pods: `${stage} ${stage} ${stage}`, urls: stage === "plain" ? "http http http" : SECURE };
}

/** Each moment of an update. As in the phases, the template is written first, then a peer URL, and then a pod restarts. */
function walk(from: Moment, tls: Tls): Moment[] {
  const [goal, moments] = [goalFor(tls), [from]];
  const replacing = (words: string, i: number, word: string) => words.split(" ").with(i, word).join(" ");
  for (let now = from; moments.length < 40; moments.push(now)) {
    const live = observe(now);
    const template = nameOf(wantedTls(goal, live));
    const [, ordinal, scheme] = /^update first-(\d) (\w+)/.exec(describeStep(switchPeerUrl(goal, live))) ?? [];
    const outdated = now.pods.split(" ").findLastIndex((stage) => stage !== template);
    if (template !== now.template) now = { ...now, template };
    else if (scheme) now = { ...now, urls: replacing(now.urls, Number(ordinal), scheme) };
    else if (outdated >= 0) now = { ...now, pods: replacing(now.pods, outdated, template) };
    else break;
  }
  return moments;
}

/** Whether each member listens at its peer URL, and shares a CA in both directions with all who call it over TLS. */
function allCanTalk({ pods, urls }: Moment): boolean {
  const stages = pods.split(" ").map(partsOf);
  return stages.every(([schemes, presented, trusted], i) =>
    urls.split(" ")[i] === "http"
      ? schemes !== "tls"
      : stages.every(([, callers, callerTrusts]) => trusted?.includes(callers) && callerTrusts?.includes(presented)),
  );
}

const GOALS: Record<string, Tls> = { plain: OFF, [TLS]: ON, "tls:2/2": CA_2, "tls:3/3": CA_3 };

test.each([
  ["plain", TLS, "plain"],
  ["plain", TLS, "tls:2/2"],
  [TLS, "plain", TLS],
  [TLS, "plain", "tls:2/2"],
  [TLS, "tls:2/2", TLS],
  [TLS, "tls:2/2", "tls:3/3"],
  [TLS, "tls:2/2", "plain"],
])("all members can talk on the way from %s to %s, and from any moment of it to %s", (start, first, second) => {
  const moments = walk(settledAt(start), GOALS[first]);
  const turns = moments.map((moment) => walk(moment, GOALS[second]));
  expect(turns.flat().filter((moment) => !allCanTalk(moment))).toEqual([]);
  expect(moments.at(-1)).toEqual(settledAt(first));
  for (const turn of turns) expect(turn.at(-1)).toEqual(settledAt(second));
});

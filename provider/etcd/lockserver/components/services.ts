// The two Services, the PodDisruptionBudget and the NetworkPolicy.

import { ifOwn, removingOwn, whyTaken, writingCompanion } from "../../../core/companion";
import { mergeShared } from "../../../core/document";
import type { Goal } from "../../../core/goal";
import { refusal, WRITING, warning } from "../../../core/plan";
import type { Write } from "../../../core/step";
import { PODS, type SpecObject } from "../../../kube/objects";
import { covers, equal, itemsOf, type Json, type JsonObject, member, mergePatch } from "../../../util/json";
import { getAt, setAt } from "../../../util/path";
import { SECURE_PEER_PORT } from "../../client/mounted-tls";
import { CLIENT_PORT, PEER_PORT } from "../../client/pod";
import { SERVICE_ANNOTATIONS } from "../../shared/fields";
import type { Companion } from "../../shared/kind";
import { podsOf } from "../../shared/live";
import { removingCompanion } from "../../shared/marks";
import { observeCompanions } from "../../shared/observe";
import { withoutPodDefaults } from "../../shared/pod-defaults";
import { podsToServe, SERVING_LABEL, serving, servingLabelOf } from "../members/serving";
import type { Lockserver } from "../model/live";
import { defragLabels, selectorOf, snapshotLabels } from "../model/names";
import { currentTls } from "../tls/stages";
import type { Component, Difference } from "./component";

const POLICY = "createNetworkPolicy";
const METRICS = "metrics";

export const services: Component = {
  observe: async (cluster, goal, live) => ({ companions: await observeCompanions(cluster, goal, live) }),
  permissions(goal, { companions }) {
    const types = companions
      .filter((companion) => isWanted(goal, companion) || ifOwn(goal, companion.live))
      .map(({ type }) => type);
    return [{ type: PODS, verbs: ["patch"] }, ...[...new Set(types)].map((type) => ({ type, verbs: WRITING }))];
  },
  review(goal, live) {
    const { label, values, target } = goal;
    const wanted = live.companions.filter((companion) => isWanted(goal, companion));
    const taken = wanted.flatMap((companion) => whyTaken(goal, companion.type, companion.live) ?? []);
    const noPeers = `${label} has no peer Service of its own. Supply a headless ${target.name}-peer that publishes addresses that are not ready.`;
    return [...taken.map(refusal), ...(values.createPeerService === false ? [warning(noPeers)] : [])];
  },
  read: readCompanions,
  sync: (goal, live) => [
    // The pods of an earlier release need the label before the Service selects it.
    { writes: podsOf(live).flatMap((pod) => (servingLabelOf(pod) ? [] : serving(pod, true))) },
    ...live.companions.map((companion) => syncCompanion(goal, live, companion)),
  ],
  tidy: (_goal, live) =>
    podsToServe(live).map((pod) => {
      const writes = selectsServing(live) ? serving(pod, true) : [];
      return { drift: writes.length > 0 && `${pod.metadata.name} is out of the client Service`, writes };
    }),
  remove: (goal, { companions }) => companions.flatMap(({ type, live }) => removingOwn(goal, type, live)),
};

/** The patch that lets a snapshot's Job reach the members. */
export function admittingJobs(goal: Goal, live: Lockserver): Write[] {
  const policies = live.companions.filter(({ toggle }) => toggle === POLICY);
  return policies.flatMap((policy) => syncCompanion(goal, live, policy).writes).filter(({ verb }) => verb === "patch");
}

/** While the pod template lacks the label, a pod that restarts would not have it. */
function selectsServing({ primary }: Lockserver): boolean {
  return !primary || servingLabelOf(primary.spec.template) !== undefined;
}

function specOf({ target, values }: Goal, live: Lockserver, { toggle }: Companion): JsonObject {
  const selector = selectorOf(target.name);
  const port = (name: string, number: Json): JsonObject => ({ name, port: number, targetPort: number });
  const inService = selectsServing(live) ? { ...selector, [SERVING_LABEL]: "true" } : selector;
  if (toggle === "createPDB") return { selector: { matchLabels: inService }, maxUnavailable: 1 };
  if (toggle === "createClientService") return { selector: inService, ports: [port("client", CLIENT_PORT)] };
  if (toggle === POLICY) {
    const members = { podSelector: { matchLabels: selector } };
    const allow = (number: Json, from?: Json): JsonObject => ({ ports: [{ protocol: "TCP", port: number }], from });
    const ingress = [
      allow(CLIENT_PORT, values.allowedClients ?? [{ podSelector: {} }]),
      allow(PEER_PORT, [members]),
      ...(values.metricsPort === undefined ? [] : [allow(values.metricsPort)]),
      ...(values.tls === undefined && !currentTls(live) ? [] : [allow(SECURE_PEER_PORT, [members])]),
      ...(values.backup === undefined
        ? []
        : [allow(CLIENT_PORT, [{ podSelector: { matchLabels: snapshotLabels(target.name) } }])]),
      ...(values.defrag === undefined
        ? []
        : [allow(CLIENT_PORT, [{ podSelector: { matchLabels: defragLabels(target.name) } }])]),
    ];
    return { ...members, policyTypes: ["Ingress"], ingress };
  }
  return {
    selector,
    clusterIP: "None",
    // Members have to find each other before any of them can be Ready.
    publishNotReadyAddresses: true,
    ports: [
      port("peer", PEER_PORT),
      port("client", CLIENT_PORT),
      // The client Service would hide the very members that are in trouble.
      ...(values.metricsPort === undefined ? [] : [port(METRICS, values.metricsPort)]),
    ],
  };
}

function isWanted({ values }: Goal, { toggle }: Companion): boolean {
  return values[toggle] === true;
}

function matches({ toggle }: Companion, live: SpecObject, spec: JsonObject): boolean {
  // A NetworkPolicy must match exactly, because an extra rule lets more traffic in.
  if (toggle === POLICY) return equal(withoutPodDefaults(live.spec ?? {}), withoutPodDefaults(spec));
  return covers(live.spec, spec) && equal(live.spec?.selector, spec.selector);
}

/** Reads the arguments that these objects reflect. An object that is not wanted counts only if it is ours. */
function readCompanions(goal: Goal, { companions }: Lockserver): JsonObject {
  const { values } = goal;
  const document: JsonObject = {};
  for (const companion of companions) {
    const { toggle } = companion;
    const live = isWanted(goal, companion) ? companion.live : ifOwn(goal, companion.live);
    document[toggle] = live ? true : values[toggle] === undefined ? undefined : false;
    const path = SERVICE_ANNOTATIONS[toggle];
    if (path) setAt(document, path, isWanted(goal, companion) ? live?.metadata.annotations : getAt(values, path));
    if (toggle !== POLICY || !live) continue;
    const from = member((live.spec?.ingress as Json[] | undefined)?.[0], "from");
    document.allowedClients =
      values.allowedClients === undefined && equal(from, [{ podSelector: {} }]) ? undefined : from;
  }
  return document;
}

function syncCompanion(goal: Goal, seen: Lockserver, companion: Companion): Difference {
  const { target, values, keys } = goal;
  const { toggle, type, name, live } = companion;
  const subject = `the ${type.kind} ${name}`;
  if (!isWanted(goal, companion))
    return { drift: ifOwn(goal, live) && `${subject} still exists`, writes: removingCompanion(goal, seen, type, live) };
  const spec = specOf(goal, seen, companion);
  const path = SERVICE_ANNOTATIONS[toggle];
  const annotations = path ? mergeShared(path, live?.metadata.annotations, values, keys) : undefined;
  const wanted = { metadata: { name, labels: selectorOf(target.name), annotations }, spec };
  const changes = live && !matches(companion, live, spec) ? { spec: mending(toggle, live, spec) } : undefined;
  // A new or restored etcd is open to every certificate until its auth is on, so no client is sent there before.
  const isEarly = toggle === "createClientService" && !live && values.users && !seen.etcd?.accounts?.isAuthOn;
  // An object that somebody else created after the plan is left alone, and the read-back reports it.
  const writes = whyTaken(goal, type, live) ? [] : writingCompanion(goal, type, live, wanted, changes);
  return {
    drift: live
      ? changes && `${subject} ${lacksMetrics(live, spec) ? `lacks the port ${METRICS}` : "was edited"}`
      : `${subject} is missing`,
    writes: isEarly ? [] : writes,
    dryRuns: writes,
  };
}

/** Nobody need have edited it, because an earlier release gave the Service no such port. */
function lacksMetrics(live: SpecObject, spec: JsonObject): boolean {
  const hasPort = (ports: Json | undefined): boolean => itemsOf(ports).some((port) => member(port, "name") === METRICS);
  return hasPort(spec.ports) && !hasPort(live.spec?.ports);
}

function mending(toggle: string, live: SpecObject, spec: JsonObject): Json {
  if (toggle === POLICY) return mergePatch(live.spec, spec);
  const selector = mergePatch(live.spec?.selector, spec.selector);
  return { ...spec, selector, ...(toggle === "createPDB" && { minAvailable: null }) };
}

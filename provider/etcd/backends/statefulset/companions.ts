// The two Services, the PodDisruptionBudget and the NetworkPolicy.

import { labelOf } from "../../../core/common-fields";
import { mergeShared } from "../../../core/document";
import type { Goal } from "../../../core/goal";
import { isAdoption, type Owner, ownershipOf, whyNotWritable, withMarks } from "../../../core/ownership";
import { deleting, metadataPatch, patching, type Write } from "../../../core/step";
import type { KubeObject, SpecObject, StatefulSet } from "../../../kube/objects";
import { covers, equal, type Json, type JsonObject, member, mergePatch } from "../../../util/json";
import { getAt, setAt } from "../../../util/path";
import { CLIENT_PORT, PEER_PORT, SERVICE_ANNOTATIONS } from "../../fields";
import type { Companion, Live } from "../../model/live";
import { comesWithPrimary } from "../../model/marks";
import { SERVING_LABEL } from "../../model/serving";
import { withoutPodDefaults } from "../../pod-defaults";
import { SECURE_PEER_PORT } from "../../tls/mounted";
import { currentTls } from "../../tls/stages";
import { selectorOf, snapshotLabels } from "./fields";
import { hasEarlierPods } from "./manifest";

const POLICY = "createNetworkPolicy";

function specOf({ target, values }: Goal, live: Live<StatefulSet>, { toggle }: Companion): JsonObject {
  const selector = selectorOf(target.name);
  const port = (name: string, number: number): JsonObject => ({ name, port: number, targetPort: number });
  const inService = live.primary && hasEarlierPods(live.primary) ? selector : { ...selector, [SERVING_LABEL]: "true" };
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
    ];
    return { ...members, policyTypes: ["Ingress"], ingress };
  }
  return {
    selector,
    clusterIP: "None",
    // Members have to find each other before any of them can be Ready.
    publishNotReadyAddresses: true,
    ports: [port("peer", PEER_PORT), port("client", CLIENT_PORT)],
  };
}

/**
 * The owner for objects other than the StatefulSet. The UID in state proves nothing about them, and they need no mark
 * of a replace in progress, because they follow the StatefulSet.
 */
export function companionOwner({ owner }: Goal): Owner {
  return { ...owner, stored: owner.stored && { ...owner.stored, uid: "" }, replacement: undefined };
}

export function ifOwn<T extends KubeObject>(goal: Goal, live: T | undefined): T | undefined {
  return live && !isAdoption(ownershipOf(live, companionOwner(goal))) ? live : undefined;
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
export function readCompanions(goal: Goal, { companions }: Live): JsonObject {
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

export function companionDrift(goal: Goal, seen: Live<StatefulSet>): string[] {
  return seen.companions.flatMap((companion) => {
    const subject = `the ${companion.type.kind} ${companion.name}`;
    if (!isWanted(goal, companion)) return ifOwn(goal, companion.live) ? [`${subject} still exists`] : [];
    if (!companion.live) return [`${subject} is missing`];
    return matches(companion, companion.live, specOf(goal, seen, companion)) ? [] : [`${subject} was edited`];
  });
}

/** For each wanted object that has another owner, the reason why the resource may not write to it. */
export function takenCompanions(goal: Goal, { companions }: Live): string[] {
  return companions.flatMap((companion) => {
    const { type, live } = companion;
    return (
      (isWanted(goal, companion) && live && whyNotWritable(labelOf(type, live.metadata), live, companionOwner(goal))) ||
      []
    );
  });
}

export function writingCompanions(goal: Goal, seen: Live<StatefulSet>): Write[] {
  const { companions } = seen;
  const { target, values, keys } = goal;
  const owner = companionOwner(goal);
  return companions.flatMap((companion): Write[] => {
    const { toggle, type, name, live } = companion;
    const isAdopted = live && comesWithPrimary(goal, seen, live);
    if (!isWanted(goal, companion)) return isAdopted ? deleting(type, live) : removing(goal, companion);
    const spec = specOf(goal, seen, companion);
    const path = SERVICE_ANNOTATIONS[toggle];
    const annotations = withMarks(
      path ? mergeShared(path, live?.metadata.annotations, values, keys) : live?.metadata.annotations,
      owner,
    );
    if (!live) {
      const object: SpecObject = { metadata: { ...target, name, labels: selectorOf(target.name), annotations }, spec };
      return [{ verb: "create", type, object }];
    }
    // An object that somebody else created after the plan is left alone, and the read-back reports it.
    if (whyNotWritable(name, live, owner)) return [];
    return patching(type, live, {
      ...metadataPatch(live, { annotations }),
      spec: matches(companion, live, spec) ? {} : mending(toggle, live, spec),
    });
  });
}

function mending(toggle: string, live: SpecObject, spec: JsonObject): Json {
  if (toggle === POLICY) return mergePatch(live.spec, spec);
  const selector = mergePatch(live.spec?.selector, spec.selector);
  return { ...spec, selector, ...(toggle === "createPDB" && { minAvailable: null }) };
}

function removing(goal: Goal, { type, live }: Companion): Write[] {
  const own = ifOwn(goal, live);
  return own ? deleting(type, own) : [];
}

export function removingCompanions(goal: Goal, { companions }: Live): Write[] {
  return companions.flatMap((companion) => removing(goal, companion));
}

// The two Services and the PodDisruptionBudget.

import { type Claimant, marksOf, requireWritable, standingOf } from "../../../core/ownership";
import { annotationPatch, ensure } from "../../../kube/amend";
import { labelOf } from "../../../kube/api";
import { budgetsOf } from "../../../kube/budgets";
import { type ApiType, SERVICES, type SpecObject } from "../../../kube/objects";
import { removeObject } from "../../../kube/remove";
import type { Operation } from "../../../operation";
import { covers, equal, type JsonObject, mergePatch } from "../../../util/json";
import { CLIENT_PORT } from "../../fields";
import { selectorOf } from "./fields";
import { PEER_PORT } from "./pod-template";

interface Companion {
  type: ApiType<SpecObject>;
  wanted: boolean;
  object: SpecObject & { spec: JsonObject };
  live?: SpecObject;
}

async function companionsOf(operation: Operation): Promise<Companion[]> {
  const { api, values, target, claimant } = operation;
  const selector = selectorOf(target.name);
  const port = (name: string, number: number): JsonObject => ({ name, port: number, targetPort: number });
  const companion = async (
    type: Companion["type"],
    suffix: string,
    toggle: string,
    spec: JsonObject,
  ): Promise<Companion> => {
    const metadata = { ...target, name: target.name + suffix, labels: selector, annotations: marksOf(claimant) };
    return { type, wanted: values[toggle] !== false, object: { metadata, spec }, live: await api.get(type, metadata) };
  };
  const budgets = await budgetsOf(api);
  return Promise.all([
    companion(SERVICES, "-peer", "createPeerService", {
      selector,
      clusterIP: "None",
      // Members have to find each other before any of them can be Ready.
      publishNotReadyAddresses: true,
      ports: [port("peer", PEER_PORT), port("client", CLIENT_PORT)],
    }),
    companion(SERVICES, "-client", "createClientService", { selector, ports: [port("client", CLIENT_PORT)] }),
    companion(budgets, "", "createPDB", { selector: { matchLabels: selector }, maxUnavailable: 1 }),
  ]);
}

/** The UID in state is the StatefulSet's, and proves nothing about these. */
function byMarksAlone(claimant: Claimant): Claimant {
  return { ...claimant, stored: { token: claimant.stored?.token, uid: "" } };
}

function isOurs(live: SpecObject, { claimant }: Operation): boolean {
  return standingOf(live, byMarksAlone(claimant)) === "ours";
}

function matches(live: SpecObject, { spec }: Companion["object"]): boolean {
  return covers(live.spec, spec) && equal(live.spec?.selector, spec.selector);
}

export async function companionDrift(operation: Operation): Promise<string[]> {
  return (await companionsOf(operation)).flatMap(({ type, wanted, object, live }) => {
    const subject = `the ${type.kind} ${object.metadata.name}`;
    if (!wanted) return live && isOurs(live, operation) ? [`${subject} still exists`] : [];
    if (!live) return [`${subject} is missing`];
    return matches(live, object) ? [] : [`${subject} was edited`];
  });
}

export async function requireCompanionsWritable(operation: Operation): Promise<void> {
  for (const { type, wanted, live } of await companionsOf(operation)) {
    if (wanted && live) requireWritable(labelOf(type, live.metadata), live, byMarksAlone(operation.claimant));
  }
}

export async function writeCompanions(operation: Operation, { dryRun = false } = {}): Promise<void> {
  const { api, claimant } = operation;
  for (const { type, wanted, object, live } of await companionsOf(operation)) {
    const patch = (now: SpecObject): JsonObject => {
      requireWritable(labelOf(type, now.metadata), now, byMarksAlone(claimant));
      const selector = mergePatch(now.spec?.selector, object.spec.selector);
      const spec = matches(now, object)
        ? {}
        : { ...object.spec, selector, ...(type !== SERVICES && { minAvailable: null }) };
      return { ...annotationPatch(now, marksOf(claimant)), spec };
    };
    if (wanted) await ensure(api, type, { create: () => object, patch }, { dryRun });
    else if (live && !dryRun) await removeObject(api, type, live, { onlyIf: (now) => isOurs(now, operation) });
  }
}

export async function removeCompanions(operation: Operation): Promise<void> {
  const onlyIf = (live: SpecObject): boolean => isOurs(live, operation);
  for (const { type, live } of await companionsOf(operation)) {
    if (live) await removeObject(operation.api, type, live, { onlyIf });
  }
}

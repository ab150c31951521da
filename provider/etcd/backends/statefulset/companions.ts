// The two Services and the PodDisruptionBudget.

import { labelOf } from "../../../core/common-fields";
import type { Goal } from "../../../core/goal";
import { isAdoption, type Owner, ownershipOf, whyNotWritable, withMarks } from "../../../core/ownership";
import { deleting, metadataPatch, patching, type Write } from "../../../core/step";
import { SERVICES, type SpecObject } from "../../../kube/objects";
import { covers, equal, type JsonObject, mergePatch } from "../../../util/json";
import { CLIENT_PORT } from "../../fields";
import type { Companion, Live } from "../../model/live";
import { selectorOf } from "./fields";
import { PEER_PORT } from "./pod-template";

function specOf({ target }: Goal, { toggle }: Companion): JsonObject {
  const selector = selectorOf(target.name);
  const port = (name: string, number: number): JsonObject => ({ name, port: number, targetPort: number });
  if (toggle === "createPDB") return { selector: { matchLabels: selector }, maxUnavailable: 1 };
  if (toggle === "createClientService") return { selector, ports: [port("client", CLIENT_PORT)] };
  return {
    selector,
    clusterIP: "None",
    // Members have to find each other before any of them can be Ready.
    publishNotReadyAddresses: true,
    ports: [port("peer", PEER_PORT), port("client", CLIENT_PORT)],
  };
}

/** The UID in state is the StatefulSet's, and proves nothing about these. They follow it through a replace too. */
function ownerOf({ owner }: Goal): Owner {
  return { ...owner, stored: owner.stored && { ...owner.stored, uid: "" }, replacement: undefined };
}

function ownObject(goal: Goal, { live }: Companion): SpecObject | undefined {
  return live && !isAdoption(ownershipOf(live, ownerOf(goal))) ? live : undefined;
}

function isWanted({ values }: Goal, { toggle }: Companion): boolean {
  return values[toggle] !== false;
}

function matches(live: SpecObject, spec: JsonObject): boolean {
  return covers(live.spec, spec) && equal(live.spec?.selector, spec.selector);
}

/** The toggles as the live objects show them. One that is not wanted may be somebody else's. */
export function readToggles(goal: Goal, { companions }: Live): JsonObject {
  const exists = (companion: Companion): boolean =>
    (isWanted(goal, companion) ? companion.live : ownObject(goal, companion)) !== undefined;
  return Object.fromEntries(companions.map((companion) => [companion.toggle, exists(companion)]));
}

export function companionDrift(goal: Goal, { companions }: Live): string[] {
  return companions.flatMap((companion) => {
    const subject = `the ${companion.type.kind} ${companion.name}`;
    if (!isWanted(goal, companion)) return ownObject(goal, companion) ? [`${subject} still exists`] : [];
    if (!companion.live) return [`${subject} is missing`];
    return matches(companion.live, specOf(goal, companion)) ? [] : [`${subject} was edited`];
  });
}

/** Why the resource may not write to those that it wants. */
export function takenCompanions(goal: Goal, { companions }: Live): string[] {
  return companions.flatMap((companion) => {
    const { type, live } = companion;
    return (
      (isWanted(goal, companion) && live && whyNotWritable(labelOf(type, live.metadata), live, ownerOf(goal))) || []
    );
  });
}

export function writingCompanions(goal: Goal, { companions }: Live): Write[] {
  const { target } = goal;
  const owner = ownerOf(goal);
  return companions.flatMap((companion): Write[] => {
    const { type, name, live } = companion;
    if (!isWanted(goal, companion)) return removing(goal, companion);
    const spec = specOf(goal, companion);
    const annotations = withMarks(live?.metadata.annotations, owner);
    if (!live) {
      const object: SpecObject = { metadata: { ...target, name, labels: selectorOf(target.name), annotations }, spec };
      return [{ verb: "create", type, object }];
    }
    // One that somebody has made since the plan is left alone, and the read-back names it.
    if (whyNotWritable(name, live, owner)) return [];
    const selector = mergePatch(live.spec?.selector, spec.selector);
    const mended = matches(live, spec) ? {} : { ...spec, selector, ...(type !== SERVICES && { minAvailable: null }) };
    return patching(type, live, { ...metadataPatch(live, { annotations }), spec: mended });
  });
}

function removing(goal: Goal, companion: Companion): Write[] {
  const own = ownObject(goal, companion);
  return own ? deleting(companion.type, own) : [];
}

export function removingCompanions(goal: Goal, { companions }: Live): Write[] {
  return companions.flatMap((companion) => removing(goal, companion));
}

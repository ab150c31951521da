import { Refusal } from "../core/fault";
import { isDeletable, tokenOn } from "../core/ownership";
import { amend } from "../kube/amend";
import { CLAIMS, type Claim, type KubeObject, type OwnerReference, PODS } from "../kube/objects";
import { removeObject } from "../kube/remove";
import { waitUntil } from "../kube/wait";
import { noteLeftAlone, type Operation } from "../operation";
import { equal, type JsonObject } from "../util/json";
import { listed } from "../util/wording";
import type { Flavour, Live } from "./flavour";
import { namesOf, podsOf, survey } from "./survey";
import { markClaims } from "./tend-claims";

/** Deletes the resource. If any part has passed to another owner, all of it has, and nothing is deleted. */
export async function remove<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<void> {
  const live = await survey(flavour, operation);
  const marked = [...(live.anchor ? [live.anchor] : []), ...live.claims.filter(tokenOn)];
  const taken = marked.find((object) => !isDeletable(object, operation.claimant));
  if (taken) return noteLeftAlone(operation, taken);
  const keeps = operation.values.volumeRetention !== "Delete";
  await dismantle(flavour, operation, live, keeps);
  if (keeps && live.claims.length > 0) {
    operation.log.info(`${operation.label} keeps its data in the claims ${listed(namesOf(live.claims))}.`);
  }
}

export async function dismantle<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  live: Live<T>,
  keepClaims: boolean,
): Promise<void> {
  const { api, claimant, deadline } = operation;
  // Once the anchor is gone, only marks tell which claims were ours.
  if (live.anchor) await markClaims(operation, live.claims);
  const claims = [...live.claims, ...live.surplusClaims];
  if (keepClaims) for (const claim of claims) await amend(api, CLAIMS, claim, (now) => shield(now, flavour));
  const anchorToken = live.anchor && tokenOn(live.anchor);
  const unmoved = (anchor: T): boolean => tokenOn(anchor) === anchorToken;
  if (live.anchor) await removeObject(api, flavour.anchor, live.anchor, { onlyIf: unmoved, deadline });
  await flavour.removeExtras?.(operation);
  const remaining = await awaitNoPods(flavour, operation);
  for (const claim of [...remaining.claims, ...remaining.surplusClaims]) {
    if (keepClaims) await amend(api, CLAIMS, claim, (now) => unshield(now, flavour));
    else
      await removeObject(api, CLAIMS, claim, {
        onlyIf: (now) => tokenOn(now) !== undefined && isDeletable(now, claimant),
        deadline,
      });
  }
}

async function awaitNoPods<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Live<T>> {
  let live = await survey(flavour, operation);
  const pods = (): ReturnType<typeof podsOf> => [...podsOf(live), ...live.surplusPods];
  const gone = await waitUntil(operation.deadline, async () => {
    if (live.anchor)
      throw new Refusal(`${operation.label} was created again while it was being deleted. Its claims are untouched.`);
    if (pods().length === 0) return true;
    operation.log.progress(`${operation.label}: waiting for ${listed(namesOf(pods()))} to stop`);
    for (const pod of pods())
      await removeObject(operation.api, PODS, pod, { onlyIf: (now) => !now.metadata.deletionTimestamp });
    live = await survey(flavour, operation);
    return false;
  });
  if (gone || pods().length === 0) return live;
  throw new Refusal(
    `${operation.label} was not deleted in time: ${listed(namesOf(pods()))} did not stop. Check their nodes, then run again or raise customTimeouts.`,
  );
}

function isAnchorReference({ kind, apiVersion }: OwnerReference, { anchor }: Pick<Flavour, "anchor">): boolean {
  return kind === anchor.kind && apiVersion === anchor.apiVersion;
}

/**
 * The garbage collector takes a claim once all of its owners are gone, so for the time of the delete it also owns
 * itself. Orphaning would not do: an operator puts its reference back until it has seen the delete.
 */
function shield({ metadata }: Claim, flavour: Pick<Flavour, "anchor">): JsonObject {
  const { name, uid, ownerReferences: owners = [] } = metadata;
  if (!owners.some((owner) => isAnchorReference(owner, flavour)) || owners.some((owner) => owner.uid === uid))
    return {};
  return {
    metadata: { ownerReferences: [...owners, { apiVersion: CLAIMS.apiVersion, kind: CLAIMS.kind, name, uid }] },
  };
}

function unshield({ metadata }: Claim, flavour: Pick<Flavour, "anchor">): JsonObject {
  const owners = metadata.ownerReferences ?? [];
  const others = owners.filter((owner) => owner.uid !== metadata.uid && !isAnchorReference(owner, flavour));
  return equal(owners, others) ? {} : { metadata: { ownerReferences: others } };
}

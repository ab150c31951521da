// What a VitessLockserver refuses and warns of, beyond what all etcd resources do.

import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { type Finding, warning } from "../../../core/plan";
import type { Pod, SpecObject } from "../../../kube/objects";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { listed, quoted } from "../../../util/wording";
import { variableOf } from "../../shared/fields";
import { checkImage } from "../../shared/image-upgrade";
import { type Live, podsOf } from "../../shared/live";
import { checkQuota, QUOTA_FLAG, runningImages } from "../../shared/settings";
import { hasHeldChange, heldImageOf } from "./held-changes";
import { defaultQuota, OPERATOR_QUOTA } from "./quota";

export function whyNotAdoptable({ label }: Goal, { primary }: Live<SpecObject>): string | undefined {
  const owner = primary?.metadata.ownerReferences?.find(
    ({ kind }) => kind === "VitessCluster" || kind === "VitessCell",
  );
  if (!owner) return undefined;
  const labels = primary?.metadata.labels ?? {};
  const cluster = labels["planetscale.com/cluster"];
  const cell = labels["planetscale.com/cell"];
  const place =
    owner.kind === "VitessCluster"
      ? "spec.globalLockserver.etcd of that VitessCluster"
      : `spec.cells[].lockserver.etcd${cell ? ` for the cell ${quoted(cell)}` : ""} in the VitessCluster${cluster ? ` ${quoted(cluster)}` : ""}`;
  return `${label} belongs to the ${owner.kind} ${quoted(owner.name)}, which overwrites every edit to it. Edit ${place} instead.`;
}

export function conflicts({ values }: Goal, { primary, surplusClaims }: Live<SpecObject>): string[] {
  if (surplusClaims.length > 0)
    return [`localMemberIndex makes the operator delete the claims ${listed(namesOf(surplusClaims))}`];
  const index = primary?.spec?.localMemberIndex ?? undefined;
  return primary && index !== values.localMemberIndex ? [`localMemberIndex is ${index ?? "unset"} in the cluster`] : [];
}

export function review(goal: Goal, live: Live<SpecObject>): Finding[] {
  const { label, values } = goal;
  const findings: Finding[] = [];
  const held = podsOf(live).filter(hasHeldChange);
  if (values.image !== undefined) findings.push(...checkImage(goal, live, String(values.image), runningImages(live)));
  else if (live.primary?.spec?.image) {
    findings.push(
      warning(`${label} goes back to the operator's default image, which is only checked once the operator names it.`),
    );
  } else findings.push(...checkDefaultImage(goal, live, held));
  if (held.length > 0) {
    findings.push(
      warning(
        `${label}: the operator holds changes for ${listed(namesOf(held))}. This update releases what is still held.`,
      ),
    );
  }
  if (getAt(values, "resources.claims") !== undefined) {
    findings.push(warning(`${label}: the operator stores resources.claims, but never passes it on to the pods.`));
  }
  const quota = bytesOf(defaultQuota(goal, live)) || OPERATOR_QUOTA;
  return [...findings, ...checkQuota(goal, quota, `${variableOf(QUOTA_FLAG)} in extraEnv`)];
}

/** A new operator release brings a new default image, which may be more than one step away. */
export function checkDefaultImage(goal: Goal, live: Live, pods: readonly Pod[]): Finding[] {
  const images = new Set(pods.flatMap((pod) => heldImageOf(pod) ?? []));
  return [...images].flatMap((image) => checkImage(goal, live, image, runningImages(live)));
}

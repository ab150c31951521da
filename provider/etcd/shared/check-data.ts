// Whether the data is in a state in which any change may start.

import type { Goal } from "../../core/goal";
import { isStanding, namesOf } from "../../core/objects";
import { type Finding, info, isRefused, refusal, warning } from "../../core/plan";
import type { Claim } from "../../kube/objects";
import { listed, quoted } from "../../util/wording";
import { savedFileOf } from "./claim-state";
import { checkConsent } from "./consent";
import type { DataDecision } from "./discard";
import { factsOf } from "./facts";
import type { Live } from "./live";
import { explainLoss, findLoss, lossOf } from "./loss";
import { howToRelease, isOnLostNode } from "./lost-node";

/** If this `blocks`, nothing else is worth planning. `leaving` is the UID of a claim that an earlier run has deleted. */
export function checkData(goal: Goal, live: Live, { discards, findings }: DataDecision, leaving?: string): Finding[] {
  const aboutDeleting = [...checkConsent(goal, live), ...findings];
  return isRefused(aboutDeleting) || discards ? aboutDeleting : [...aboutDeleting, ...checkLoss(goal, live, leaving)];
}

export function blocks(goal: Goal, live: Live, { discards }: DataDecision, findings: readonly Finding[]): boolean {
  return isRefused(findings) || (!discards && lossOf(goal, live).total);
}

function checkLoss(goal: Goal, live: Live, leaving: string | undefined): Finding[] {
  const { label, intent, applied } = goal;
  const doomed = live.claims.filter(({ metadata }) => metadata.deletionTimestamp && metadata.uid !== leaving);
  if (doomed.length > 0) return [refusal(explainDoomed(goal, live, doomed))];
  const { claims, lost } = factsOf(applied);
  const loss = findLoss(live, claims);
  const text = explainLoss(goal, live, loss);
  // The report can only show a loss that is in state, so the preview fails until a refresh has recorded it.
  if (loss.total)
    return [lost ? { severity: "obstacle", text, outlook: "Until then, `pulumi up` fails." } : refusal(text)];
  if (intent !== "create" || live.primary || live.claims.length === 0) return [];
  const without = live.members.filter(({ claim }) => !claim).map(({ name }) => name);
  const cannotRejoin = `${label} finds no claim for ${listed(without)}. A member that had data cannot rejoin unaided. ${live.kind.runbook}`;
  return [
    info(`${label} finds the claims ${listed(namesOf(live.claims))}, and starts with the data in them.`),
    ...(without.length > 0 ? [warning(cannotRejoin)] : []),
  ];
}

function explainDoomed({ label }: Goal, { members, at }: Live, doomed: Claim[]): string {
  const fact = `${label}: the claim ${listed(namesOf(doomed))} is being deleted`;
  const [holder] = members.flatMap(({ claim, pod }) => (pod && claim && doomed.includes(claim) ? pod : []));
  if (holder && (!isStanding(holder) || isOnLostNode(holder, at))) {
    return `${fact}, and goes once the node ${holder.spec.nodeName} has stopped the pod ${holder.metadata.name}. ${howToRelease(holder)} Then run again.`;
  }
  if (holder) return `${fact}, and its data goes when its pod stops. Take a snapshot, delete that pod, and run again.`;
  const file = savedFileOf(doomed);
  return `${fact}, which cannot be undone. Run again once it is gone.${file ? ` Its data was saved as ${quoted(file)}.` : ""}`;
}

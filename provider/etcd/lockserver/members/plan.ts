// Which members leave or join, and which claims that replaces.

import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { type Finding, info, refusal, warning } from "../../../core/plan";
import type { Claim } from "../../../kube/objects";
import { listed } from "../../../util/wording";
import { holdsData } from "../../shared/claim-state";
import { type DataWork, dataPlanOf, type Replacement, takesDisk } from "../../shared/data-plan";
import { askedClaim } from "../../shared/live";
import { costsQuorum, explainLoss } from "../../shared/loss";
import { ownSurplus } from "../../shared/marks";
import { factsOf } from "../../shared/stored";
import type { MembershipPlan } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { memberAt, ordinalOf } from "../model/names";
import { type Broken, brokenMembers } from "./broken";
import { slotOf, wantedSize } from "./change";
import { checkEmptyVolumes, checkHealth, checkLeftOver, checkRoom } from "./checks";
import { whyMembersAreStuck } from "./next";

export interface MembersPlan extends Pick<DataWork, "replacements" | "temporary"> {
  membership?: MembershipPlan;
  findings: Finding[];
}

/** `moved` holds the claims that move to new volumes. */
export function planMembers(goal: Goal, live: Lockserver, moved: readonly Claim[]): MembersPlan {
  const { intent } = goal;
  const { roster } = live;
  const [size, wanted, broken] = [live.members.length, wantedSize(goal), brokenMembers(goal, live)];
  if (!roster?.joining && !roster?.moving && moved.length + broken.length === 0 && size === wanted)
    return { findings: [] };
  const stuck = whyMembersAreStuck(goal, live);
  if (stuck) return { findings: [refusal(stuck)] };
  const names = broken.map(({ member }) => member.name);
  if (costsQuorum(live, broken.length) && broken.some(({ cause }) => cause === "lost its volume"))
    return { findings: [refusal(explainLoss(goal, live, { members: names, total: false, claims: {} }))] };

  const target = wanted === 1 && moved.length > 0 ? 2 : wanted;
  const repairs = broken.filter(({ member }) => ordinalOf(member.name) < target);
  const newSlots = Array.from({ length: Math.max(target - size, 0) }, (_, i) => slotOf({ goal, live }, size + i));
  const inTheWay = newSlots.flatMap(({ claim }) => claim ?? []);
  const leftOver = ownSurplus(goal, live).filter((claim) => inTheWay.includes(claim));
  const others = inTheWay.filter((claim) => !leftOver.includes(claim));
  const work = { target, moved, repairs, leftOver };
  const joins = repairs.length + newSlots.length + moved.length > 0;
  return {
    // A create cannot repair a member. It is allowed to start and fail, so that the following update can do the repair.
    membership: { moved: moved.map(({ metadata }) => metadata.uid ?? ""), repaired: intent === "create" ? [] : names },
    replacements: replacementsFor(goal, live, work),
    temporary: wanted === 1 && (target === 2 || roster?.hasHelper) ? memberAt(goal.values, 1).claim : undefined,
    findings: [
      ...checkLeftOver(goal, others),
      ...(joins ? checkEmptyVolumes(goal, askedClaim(goal, live)) : []),
      ...(live.primary ? checkHealth(goal, live, target) : []),
      ...checkRoom(goal, live, moved),
      ...explainChange(goal, live, work),
    ],
  };
}

interface Work {
  /** The most members that there are to be. */
  target: number;
  moved: readonly Claim[];
  repairs: Broken[];
  /** The claims of removed members that have the names of new members. */
  leftOver: Claim[];
}

function replacementsFor(
  { label, intent }: Goal,
  live: Lockserver,
  { target, moved, repairs, leftOver }: Work,
): Replacement[] {
  const isCreate = intent === "create";
  // An interrupted change can leave an even number of members, which no program can declare.
  const { length } = live.members;
  const refresh = isCreate
    ? `Declare replicas: ${length % 2 === 0 ? length - 1 : length} first.`
    : "Run `pulumi up --refresh`.";
  const unknown = (name: string, whose: string): string =>
    `${label} has to replace the claim ${name}${whose}, which state does not know of. ${refresh}`;
  const begun = [...live.claims, ...live.surplusClaims].filter(
    ({ metadata }) => metadata.uid === live.roster?.joining?.formerClaim,
  );
  return [
    ...namesOf(begun).map((name) => ({ name })),
    // A create moves claims only to finish an interrupted move, which was announced when it began.
    ...namesOf(moved)
      .filter((name) => ordinalOf(name) < target)
      .map((name) => ({ name, refusalIfUnannounced: isCreate ? undefined : unknown(name, "") })),
    ...(isCreate ? [] : repairs).map(({ member: { name, claimName = "" }, cause }) => ({
      name: claimName,
      refusalIfUnannounced: `${label}: ${name} ${cause}. Run \`pulumi up --refresh\`, which repairs it.`,
    })),
    ...namesOf(leftOver).map((name) => ({
      name,
      refusalIfUnannounced: unknown(name, " of a removed member"),
    })),
  ];
}

function explainChange(goal: Goal, live: Lockserver, { target, moved, repairs, leftOver }: Work): Finding[] {
  const { label, intent, applied } = goal;
  const [size, wanted] = [live.members.length, wantedSize(goal)];
  const outlook =
    intent === "create"
      ? "A create cannot repair it, so `pulumi up` fails. Then run `pulumi up --refresh`, which can."
      : "It joins again on an empty claim, and gets the data from the others.";
  const kept = [...repairs.flatMap(({ member }) => member.claim ?? []), ...leftOver].filter(
    (claim) =>
      holdsData(claim, factsOf(applied).claims) &&
      !takesDisk(goal, live, claim) &&
      !moved.includes(claim) &&
      !live.roster?.moving,
  );
  const warnings = [
    size > wanted &&
      applied?.values.replicas === wanted &&
      !applied.incomplete &&
      `${label} has ${size} members, left by a run that did not finish. This update takes it back to ${wanted}.`,
    size === 1 &&
      target > 1 &&
      live.etcd?.leader?.version.startsWith("3.3.") &&
      `${label}: etcd 3.3 has no learners, so writes pause from when the second member is added until it has started.`,
    ...repairs.map(({ member, cause }) => `${label}: ${member.name} ${cause}. ${outlook}`),
    ...kept.map(
      ({ metadata, spec }) =>
        `${label}: the claim ${metadata.name} holds a removed member's data, and is replaced. Its volume ${spec.volumeName} is set to Retain first, and stays until you delete it.`,
    ),
  ];
  return [
    ...warnings.flatMap((text) => (text ? warning(text) : [])),
    ...(moved.length > 0 ? [explainMigration(goal, live, moved)] : []),
  ];
}

function explainMigration(goal: Goal, live: Lockserver, claims: readonly Claim[]): Finding {
  const replaced = claims.length === 1 ? `claim ${namesOf(claims)} is` : `claims ${listed(namesOf(claims))} are`;
  const disks = dataPlanOf(goal, live).hasConsent
    ? ""
    : " The old disks stay, and `kube-storage doctor` says how to free them.";
  // The report shows warnings, and cannot work out by itself what a create finds.
  return (goal.intent === "create" ? warning : info)(
    `${goal.label} moves to new volumes, one member at a time. The ${replaced} replaced, and no data is lost.${disks}`,
  );
}

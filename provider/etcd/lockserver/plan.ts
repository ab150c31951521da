// Whether a change to a lockserver may start, and what it does to the data and the members.

import type { Goal } from "../../core/goal";
import { named } from "../../core/objects";
import { refusal } from "../../core/plan";
import { blocks, checkData } from "../shared/check-data";
import { planDelete } from "../shared/delete";
import { afterDiscard } from "../shared/live";
import { whyNotOurs } from "../shared/marks";
import { nothingPlanned, planChange } from "../shared/plan";
import { COMPONENTS } from "./components/list";
import { wantedSize } from "./members/change";
import { checkStrays } from "./members/checks";
import { decideOnClaims } from "./members/migration";
import { planMembers } from "./members/plan";
import type { Decisions, LockserverPlan, Surroundings } from "./model/decisions";
import type { Lockserver } from "./model/live";
import { membersOf } from "./model/names";
import { isLockserver } from "./pods/manifest";
import { READER } from "./read";
import { planSnapshot } from "./snapshots/before-change";
import { ownClaimSpec } from "./snapshots/claim";
import { backupName } from "./snapshots/fields";
import { decideOnRestore } from "./snapshots/restore-plan";
import { switchesScheme } from "./tls/peers";

export function planLockserver(goal: Goal, live: Lockserver, around: Surroundings): LockserverPlan {
  const { storage, sleepsBeforeStop } = around;
  const needs = COMPONENTS.flatMap(({ permissions }) => permissions(goal, live));
  if (goal.intent === "delete") return planDelete(goal, live, needs);
  const notOurs = whyNotOurs(goal, live) ?? whyNotAdoptable(goal, live);
  if (notOurs) return nothingPlanned([refusal(notOurs)]);
  const decision = decideOnRestore(goal, live, decideOnClaims(goal, live, storage), storage);
  const { discards, restore, moved = [] } = decision;
  const aboutData = [
    ...checkData(goal, live, decision, live.roster?.joining?.formerClaim),
    ...(discards ? [] : checkStrays(goal, live)),
  ];
  if (blocks(goal, live, decision, aboutData)) return nothingPlanned(aboutData);

  // A restored etcd starts with one member, which the others join.
  const first = membersOf(goal.values, restore ? 1 : wantedSize(goal));
  const kept = discards ? { ...afterDiscard(live, first), roster: undefined, copies: [] } : live;
  const { membership, findings: aboutMembers, ...replaced } = planMembers(goal, kept, moved);
  const decided: Decisions = {
    sleepsBeforeStop,
    membership,
    discards,
    restore,
    switchesScheme: switchesScheme(goal, kept),
  };
  const { snapshotFirst, findings: aboutSnapshot } = planSnapshot(goal, live, decided);
  // The StatefulSet is tried first, because its refusal is the most useful one.
  const differences = COMPONENTS.toReversed().flatMap(({ sync }) => sync(goal, kept, decided));
  const plan = planChange(READER, goal, live, kept, storage, {
    ...replaced,
    discards,
    moved,
    triesVolume: restore?.replacesData,
    otherClaims: named(live.backupClaims, backupName(goal.target.name)) ? [] : [ownClaimSpec(goal) ?? []].flat(),
    needs,
    findings: [
      ...aboutData,
      ...aboutSnapshot,
      ...aboutMembers,
      ...COMPONENTS.flatMap(({ review }) => review?.(goal, kept, around) ?? []),
    ],
    dryRuns: differences.flatMap(({ writes, dryRuns = writes }) => dryRuns),
  });
  return { ...decided, ...plan, snapshotFirst };
}

function whyNotAdoptable({ label }: Goal, { primary }: Lockserver): string | undefined {
  if (!primary || isLockserver(primary)) return undefined;
  return `${label} cannot be adopted: the StatefulSet of that name was not made by an EtcdLockserver. Choose another name. If it is an etcd, "Bringing in an existing etcd", docs/guides/existing-etcd.md, says how to move its data.`;
}

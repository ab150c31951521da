// One lockserver can name another's claim in backup.claimName. That one's consent does not cover its snapshots, so it
// marks the claim, which is then never deleted.

import type { Goal } from "../../core/goal";
import { MARK_PREFIX, tokenOn } from "../../core/ownership";
import { patching, type Write } from "../../core/step";
import { CLAIMS, type Claim, isStanding } from "../../kube/objects";
import type { Live } from "../model/live";
import { claimIn } from "./backup";
import { backupClaimName, backupName } from "./fields";

const SHARED_MARK = `${MARK_PREFIX}shared`;

export function isShared({ metadata }: Claim): boolean {
  return metadata.annotations?.[SHARED_MARK] !== undefined;
}

/** The claim that the program names for its snapshots, if another lockserver has made it. */
export function borrowedClaims({ values, target }: Goal, live: Live): Claim[] {
  const name = backupClaimName(values);
  const claim = name === backupName(target.name) ? undefined : claimIn(live, name);
  return claim && tokenOn(claim) && isStanding(claim) ? [claim] : [];
}

export function markingShared(goal: Goal, live: Live): Write[] {
  return borrowedClaims(goal, live)
    .filter((claim) => !isShared(claim))
    .flatMap((claim) => patching(CLAIMS, claim, { metadata: { annotations: { [SHARED_MARK]: "true" } } }));
}

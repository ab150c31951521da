// One lockserver can name another's claim in backup.claimName. That one's consent does not cover its snapshots, so it
// marks the claim, which is then never deleted.

import { MARK_PREFIX } from "../../core/ownership";
import { patching, type Write } from "../../core/step";
import { CLAIMS, type Claim } from "../../kube/objects";
import type { Live } from "./live";

const SHARED_MARK = `${MARK_PREFIX}shared`;

export function isShared({ metadata }: Claim): boolean {
  return metadata.annotations?.[SHARED_MARK] !== undefined;
}

export function markingShared({ snapshotClaims }: Live): Write[] {
  return snapshotClaims.borrowed
    .filter((claim) => !isShared(claim))
    .flatMap((claim) => patching(CLAIMS, claim, { metadata: { annotations: { [SHARED_MARK]: "true" } } }));
}

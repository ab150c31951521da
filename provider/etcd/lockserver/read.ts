// Converts a lockserver's live objects into values, and lists the work that is unfinished.

import { changesBetween, withEffect } from "../../core/changes";
import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { isBootstrapped } from "../shared/claim-state";
import type { Live } from "../shared/live";
import { lossOf } from "../shared/loss";
import { type Reader, readEtcd } from "../shared/read";
import { type EtcdFacts, factsOf } from "../shared/stored";
import { COMPONENTS } from "./components/list";
import { rolloutStatus } from "./components/statefulset";
import { brokenMembers } from "./members/broken";
import { checkStrays } from "./members/checks";
import type { Lockserver } from "./model/live";
import { readStatefulSet } from "./pods/manifest";
import { defaultsOf } from "./pods/records";
import { POD_READER } from "./pods/wanted";
import { openBackupChanges } from "./snapshots/claim";
import { explainUnrecordedRestore } from "./snapshots/restore-plan";
import { nextRenewal } from "./tls/issuing";
import { explainLostAuthority } from "./tls/review";

export const READER: Reader<Lockserver> = {
  ...POD_READER,
  read(goal, live, primary) {
    const reflected = Object.assign({}, ...COMPONENTS.map(({ read }) => read?.(goal, { ...live, primary })));
    return readStatefulSet(goal, defaultsOf(goal, live), primary, {
      ...reflected,
      restoreFrom: goal.values.restoreFrom,
    });
  },
  drift: (goal, live) =>
    COMPONENTS.flatMap(({ sync, tidy }) => [...sync(goal, live, {}), ...(tidy?.(goal, live) ?? [])]).flatMap(
      ({ drift }) => drift || [],
    ),
  status: (goal, live) => ({ ...rolloutStatus(live), otherVolumes: openBackupChanges(goal, live) }),
};

export function readLockserver(goal: Goal, live: Lockserver): Observation | undefined {
  const { joining, moving } = live.roster ?? {};
  const loss = lossOf(goal, live);
  const broken = loss.total ? [] : brokenMembers(goal, live);
  const lost = broken.filter(({ cause }) => cause === "lost its volume");
  const strays = checkStrays(goal, live).map(({ text }) => text);
  const observed = readEtcd(READER, goal, live, {
    loss: loss.total ? loss : { ...loss, members: lost.map(({ member }) => member.name) },
    isMoving: moving,
    notices: COMPONENTS.flatMap((component) => component.notices?.(live) ?? []),
    unfinished: [
      ...broken.filter((one) => !lost.includes(one)).map(({ member, cause }) => `${member.name} ${cause}`),
      strays.length > 0 && "a member answers for a second etcd",
      moving && "its move to new volumes has not ended",
      joining && `${joining.name} has not finished joining`,
    ],
  });
  if (!observed) return undefined;

  const repairs = [...broken.map(({ member }) => member), ...live.members.filter(({ name }) => name === joining?.name)];
  const facts: EtcdFacts = {
    ...factsOf(observed),
    repairs: repairs.length > 0 ? repairs.flatMap(({ claimName }) => claimName ?? []) : undefined,
    moving: moving || (!loss.total && hasUnrecordedMove(goal, live, observed.values)) || undefined,
  };
  const renewAt = live.areSecretsHidden ? goal.applied?.renewAt : nextRenewal(goal, live);
  // A certificate that is missing is due from the start of time, and the drift names it.
  const isDue = Date.parse(renewAt ?? "") > 0 && Date.parse(renewAt ?? "") <= live.at;
  const { overdue = [], warnings = [] } = observed;
  return {
    ...observed,
    facts,
    renewAt,
    overdue: [...(isDue ? [`its certificates have been due for renewal since ${renewAt}`] : []), ...overdue],
    warnings: [
      warnings,
      strays,
      explainLostAuthority(goal, live) ?? [],
      explainUnrecordedRestore(goal, live) ?? [],
    ].flat(),
  };
}

/**
 * A killed run may have finished a move. Undoing the edit must then move the data back and not discard it, so state
 * treats the move as unfinished until an update succeeds.
 */
function hasUnrecordedMove({ table, intent, applied, values }: Goal, live: Live, observed: Values): boolean {
  const differs = withEffect(changesBetween(table, observed, values), "discard").length > 0;
  const wasOpen = factsOf(applied).moving === true;
  return isBootstrapped(live) && (intent === "refresh" ? differs || wasOpen : differs && wasOpen);
}

// The two phases for etcd's users.

import type { Goal } from "../../../core/goal";
import { doing, fail, type Next, wait } from "../../../core/step";
import type { PodTemplate } from "../../../kube/objects";
import { call } from "../../client/calls";
import { explainRefusal } from "../../client/observe";
import { podsOf } from "../../shared/live";
import type { Lockserver } from "../model/live";
import { loginOf } from "../model/users";
import { rootSecretFor } from "../tls/stages";
import { accountChanges } from "./changes";
import { whyUsersAreStuck } from "./review";

/**
 * It comes before the members change, so that a new or restored etcd is closed as soon as it serves. Without a leader
 * it gives way, because a later phase may be what brings one.
 */
export function changeUsers(goal: Goal, live: Lockserver): Next | undefined {
  const { leader, accounts } = live.etcd ?? {};
  if (!leader || !accounts) return undefined;
  const obstacle = whyUsersAreStuck(goal, accounts);
  if (obstacle) return fail(obstacle);
  const [next] = accountChanges(goal, accounts);
  if (!next || (next.call === "/auth/enable" && !admitsRootEverywhere(live))) return undefined;
  return doing("changing its users", [call(leader, next.call, next.body)]);
}

/** TLS may be on its way to the CA that root's certificate comes from. */
function admitsRootEverywhere(live: Lockserver): boolean {
  const admits = (member: PodTemplate): boolean => rootSecretFor(live, member) !== undefined;
  return live.primary !== undefined && [live.primary.spec.template, ...podsOf(live)].every(admits);
}

/** An etcd that is meant to have users must not be left open, so this holds without `waitForReady` too. */
export function awaitUsers(goal: Goal, live: Lockserver): Next | undefined {
  const { accounts, refusal } = live.etcd ?? {};
  if (!loginOf(goal.values, live).hasCertificate) return undefined;
  if (refusal) return fail(explainRefusal(goal.label, refusal));
  return accounts && accountChanges(goal, accounts).length === 0
    ? undefined
    : wait("waiting for a healthy etcd, to set up its users");
}

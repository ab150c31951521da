// A deleted class stays Terminating while it is in use, so a delete or a replace is refused before it starts.

import { type Change, describeChanges, withEffect } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../core/objects";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { quoted, someOf } from "../../util/wording";
import type { Decision } from "../decision";
import { type User, usersOf } from "./users";

/** Each list is empty where the change does not need it. */
export interface AttributesSurroundings {
  users: User[];
  /** In a rename, the users of the old class. */
  formerUsers: User[];
}

export async function observeUsers(
  cluster: ClusterReader,
  goal: Goal,
  live: KubeObject | undefined,
  changes: Change[],
): Promise<AttributesSurroundings> {
  const { target, renamedFrom, retainOnDelete } = goal;
  const mayGo = live && (deletes(goal) || withEffect(changes, "replace").length > 0);
  return {
    users: mayGo ? await usersOf(cluster, target.name) : [],
    formerUsers: renamedFrom && !retainOnDelete ? await usersOf(cluster, objectName(renamedFrom.values).name) : [],
  };
}

export function explain(
  goal: Goal,
  decision: Decision | undefined,
  { users, formerUsers }: AttributesSurroundings,
): Finding[] {
  if (goal.intent === "delete") return deletes(goal) ? explainDelete(goal, users) : [];
  return [...explainRename(goal, formerUsers), ...(decision ? explainReplace(goal, decision, users) : [])];
}

/** A class that the program still declares under another resource stays. */
function deletes({ intent, successor }: Goal): boolean {
  return intent === "delete" && !successor?.isInSameCluster;
}

function explainDelete({ label }: Goal, users: User[]): Finding[] {
  if (users.length === 0) return [];
  const text = `${label} cannot be deleted, because it is in use by ${named(users)}. Give the claims another volumeAttributesClassName or delete them and their volumes, then run again.`;
  const areLeaving = users.every(({ isLeaving }) => isLeaving);
  return [obstacle(text, areLeaving)];
}

function explainReplace({ label }: Goal, { action, changes }: Decision, users: User[]): Finding[] {
  const immutable = withEffect(changes, "replace");
  if (immutable.length === 0) return [];
  const cause = `Kubernetes cannot change ${describeChanges(immutable)} in place`;
  const isSure = action === "swap";
  if (users.length === 0) {
    return [warning(`${label} ${isSure ? "is" : "may be"} replaced, because ${cause}. No claim or volume uses it.`)];
  }
  const text = `${label} cannot be replaced, because it is in use by ${named(users)}, and ${cause}. Declare a class under another name, and give that name to the claims.`;
  return [isSure ? refusal(text) : warning(`${text} The update goes on only if the value turns out to be the same.`)];
}

/** This is only a warning, because the same program may move the claims before the old class is deleted. */
function explainRename({ label, renamedFrom }: Goal, users: User[]): Finding[] {
  if (!renamedFrom || users.length === 0) return [];
  const former = quoted(objectName(renamedFrom.values).name);
  return [
    warning(
      `${label} replaces ${former}, which is in use by ${named(users)}. Unless its claims have changed to another class by the end of this update, deleting ${former} fails and it stays as it is.`,
    ),
  ];
}

function named(users: readonly User[]): string {
  return someOf(users.map(({ label }) => label));
}

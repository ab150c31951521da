// Whether a change of the users or the login may start, and whom it locks out.

import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { type Finding, obstacle, refusal, warning } from "../../../core/plan";
import { equal, hasUnknown, keysOf } from "../../../util/json";
import { listed, quoted } from "../../../util/wording";
import type { Accounts } from "../../client/accounts";
import { loginOn } from "../../client/login";
import { explainRefusal } from "../../client/observe";
import { runningImages } from "../../shared/settings";
import { hasFeature, versionOf } from "../../shared/versions";
import type { Lockserver } from "../model/live";
import { askedPassword, askedUsers } from "../model/users";
import { issuedNames, sharedUserName } from "../tls/fields";
import { takenNames } from "./changes";

export function whyUsersAreStuck(goal: Goal, accounts: Accounts): string | undefined {
  const { label, values } = goal;
  const taken = takenNames(goal, accounts);
  if (taken.length > 0)
    return `${label}: somebody else has added ${listed(taken.map(quoted))} to its users, and those are left alone. Choose another name in users, or remove that user with \`etcdctl user delete\`.`;
  const staysOn = accounts.isAuthOn && !accounts.hasTurnedAuthOn;
  if (!staysOn || values.users || values.rootPassword !== undefined) return undefined;
  return `${label} had its auth on before it had users, so auth stays on, and we could no longer log in. Set rootPassword, or users: {}.`;
}

/** Which clients the edit locks out, if any. */
export function whoIsLockedOut(applied: Values, wanted: Values, name: string): string | undefined {
  const users = askedUsers(wanted);
  if (!users || hasUnknown(applied.users)) return undefined;
  const shared = sharedUserName(name);
  if (!applied.users && applied.tls !== undefined && !users.has(shared)) {
    return `Clients with the Secret ${issuedNames(name, 1).client} are locked out from this update on. To switch them without failed requests, declare the user ${quoted(shared)} until they have their own.`;
  }
  const removed = keysOf(applied.users).filter((user) => !users.has(user));
  return removed.length > 0 ? `This locks out ${listed(removed)}.` : undefined;
}

export function reviewUsers(goal: Goal, live: Lockserver): Finding[] {
  const { label, values, applied, target } = goal;
  const { accounts, refusal: words } = live.etcd ?? {};
  if (values.users && values.tls === undefined)
    return [refusal("users: are known by their certificates, and this etcd has no TLS. Set tls: {}.")];
  // Turning auth off would open every key to the very clients that the edit seems to remove.
  if (values.users === undefined && (applied ? applied.values.users : loginOn(live.claims).hasCertificate)) {
    return [
      refusal(
        "users: is left out while the etcd has users. Declare them, or users: {} to lock them all out, or users: false to turn auth off.",
      ),
    ];
  }
  const stuck = accounts && whyUsersAreStuck(goal, accounts);
  if (stuck) return [refusal(stuck)];
  const password = askedPassword(values);
  if (password && !live.areSecretsHidden && !named(live.secrets, password.name)?.data?.[password.key])
    return [
      obstacle(
        `rootPassword: there is no Secret ${quoted(password.name)} with the key ${quoted(password.key)} in the lockserver's namespace.`,
      ),
    ];
  const isOtherLogin = !equal(applied?.values.rootPassword, values.rootPassword) && !hasUnknown(values.rootPassword);
  // With users, root's certificate is about to be issued.
  if (words && isOtherLogin && !values.users) return [obstacle(explainRefusal(label, words))];
  const lockedOut = applied && whoIsLockedOut(applied.values, values, target.name);
  const opens = !values.users && accounts?.isAuthOn && accounts.hasTurnedAuthOn;
  return [
    ...checkJoining(goal, live),
    ...(lockedOut ? [warning(`${label}: ${lockedOut}`)] : []),
    ...(opens ? [warning(`${label} turns its auth off. Every certificate from its CA opens all keys again.`)] : []),
  ];
}

function checkJoining({ label, values }: Goal, live: Lockserver): Finding[] {
  const images = values.image === undefined ? runningImages(live) : [String(values.image)];
  const isSound = images.every((image) => hasFeature(versionOf(image), { 3: Infinity, 4: Infinity, 5: 5 }));
  if (isSound || values.replicas === 1 || !(values.users || values.rootPassword)) return [];
  return [
    warning(
      `${label}: before etcd 3.5.5, a member that joins while auth is on may refuse every password and keep expired leases until it restarts. Upgrade etcd.`,
    ),
  ];
}

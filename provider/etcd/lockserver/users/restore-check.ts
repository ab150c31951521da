// How a restore's check gets into a snapshot that was saved with auth on.

import { createHmac } from "node:crypto";
import type { Goal } from "../../../core/goal";
import type { ReadApi } from "../../../core/reader";
import type { Container, Pod, PodSpec } from "../../../kube/objects";
import { asClause } from "../../../util/wording";
import { withAccounts } from "../../client/accounts";
import type { EtcdView } from "../../client/calls";
import { ROOT } from "../../client/login";
import { observeEtcd, observeThrough } from "../../client/observe";
import { askedPassword } from "../model/users";
import { takenNames } from "./changes";

const KEY = { name: "token-key", mountPath: "/etc/etcd-token" };

/**
 * Root's certificate needs a CA, which a new etcd does not have yet, and root may have no password. So the check's etcd
 * takes tokens that are signed with its pod's UID. Only a port-forward reaches that etcd.
 */
export function acceptingTokens({
  values,
}: Goal): Pick<Required<Container>, "args" | "volumeMounts"> & Pick<Required<PodSpec>, "volumes"> {
  if (!values.users) return { args: [], volumeMounts: [], volumes: [] };
  return {
    args: [`--auth-token=jwt,sign-method=HS256,priv-key=${KEY.mountPath}/uid`],
    volumeMounts: [KEY],
    volumes: [{ name: KEY.name, downwardAPI: { items: [{ path: "uid", fieldRef: { fieldPath: "metadata.uid" } }] } }],
  };
}

function rootTokenFor({ metadata }: Pod): string {
  const parts = [{ alg: "HS256" }, { username: ROOT, revision: 1 }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", metadata.uid ?? "")
    .update(signed)
    .digest("base64url")}`;
}

export async function observeCheck(
  api: ReadApi,
  { values }: Goal,
  pods: readonly Pod[],
): Promise<EtcdView | undefined> {
  if (!values.users) return observeEtcd(api, pods, { password: askedPassword(values) });
  const contacts = pods.map((pod) => ({ pod, user: { token: rootTokenFor(pod) } }));
  return withAccounts(api, await observeThrough(api, async () => contacts));
}

/** Why the restored etcd could not be managed, and what to do about it. */
export function whyLockedOut(goal: Goal, { refusal, accounts }: EtcdView): string | undefined {
  const [taken] = accounts ? takenNames(goal, accounts) : [];
  if (taken) return `it has a user ${taken} that somebody else added, who is left alone. Choose another name in users`;
  if (!refusal) return undefined;
  const fix = askedPassword(goal.values)
    ? "Put the password that root had when it was saved into the Secret of rootPassword"
    : "If it was saved with authentication on, name a Secret with root's password in rootPassword, or declare users";
  return `etcd refuses our requests on it, so no member could join. ${asClause(refusal)}. ${fix}`;
}

// etcd's own users and roles. The phases in users/steps.ts change them, and their certificates are among the Secrets.

import { SECRETS } from "../../../kube/objects";
import { ASKING_ETCD } from "../../client/observe";
import { loginOf } from "../model/users";
import { accountChanges } from "../users/changes";
import { reviewUsers } from "../users/review";
import type { Component } from "./component";

export const users: Component = {
  observe: async (_cluster, { values }, live) => ({ login: loginOf(values, live) }),
  permissions: ({ values }, { login }) => [
    ...(login?.hasCertificate ? [ASKING_ETCD] : []),
    ...(values.rootPassword === undefined ? [] : [{ type: SECRETS, verbs: ["get"] }]),
  ],
  review: reviewUsers,
  read: ({ values }) => ({ users: values.users, rootPassword: values.rootPassword }),
  sync(goal, { etcd }) {
    const changes = etcd?.accounts ? accountChanges(goal, etcd.accounts) : [];
    return [...new Set(changes.map(({ drift }) => drift))].map((drift) => ({ drift, writes: [] }));
  },
};

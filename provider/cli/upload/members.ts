// Finds the lockserver whose members the upload's pod is placed and secured like.

import type { ObjectName } from "../../core/common-fields";
import { Refusal } from "../../core/fault";
import { namesOf } from "../../core/objects";
import { etcdContainerOf } from "../../etcd/client/pod";
import { VOLUME } from "../../etcd/lockserver/model/names";
import { isLockserver } from "../../etcd/lockserver/pods/manifest";
import type { Api } from "../../kube/api";
import { type PodTemplate, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { equal, type Json, toJson } from "../../util/json";
import { listed, quoted } from "../../util/wording";
import { placedLike } from "../../volumes/helper-pod";
import { isClaimOf } from "../../volumes/statefulset/live";

/** Undefined if the namespace has no lockserver yet. */
export async function memberToFollow(
  api: Api,
  { namespace, name }: Required<ObjectName>,
  like: string | undefined,
): Promise<PodTemplate | undefined> {
  const lockservers = (await api.list(STATEFUL_SETS, { namespace })).filter(isLockserver);
  const owner = lockservers.find(({ metadata }) => isClaimOf(metadata.name, VOLUME, { metadata: { name } }));
  if (owner) {
    throw new Refusal(
      `The claim ${quoted(name)} holds the data of a member of ${quoted(owner.metadata.name)}, and a restore deletes it. Name another claim.`,
    );
  }
  const names = listed(namesOf(lockservers).map(quoted), "or");
  const [first, ...others] = lockservers.filter(({ metadata }) => like === undefined || metadata.name === like);
  if (!first && like !== undefined) {
    const instead = names ? `Name ${names}.` : "Leave --like out, and give its settings with --overrides.";
    throw new Refusal(`The namespace ${quoted(namespace)} has no EtcdLockserver ${quoted(like)}. ${instead}`);
  }
  const settingsOf = ({ spec }: StatefulSet): Json =>
    toJson([placedLike(spec.template), etcdContainerOf(spec.template)?.securityContext]);
  if (first && others.some((other) => !equal(settingsOf(other), settingsOf(first)))) {
    throw new Refusal(
      `The lockservers in ${quoted(namespace)} run on different nodes or as different users. Give --like the one that is to restore the file: ${names}.`,
    );
  }
  return first?.spec.template;
}

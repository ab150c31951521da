// Runs the pod that lists a store, reads its log, and deletes it.

import { randomBytes } from "node:crypto";
import { labelOf, type ObjectName } from "../../core/common-fields";
import { messageOf, Refusal } from "../../core/fault";
import { named } from "../../core/objects";
import { isLockserver } from "../../etcd/lockserver/pods/manifest";
import { CONTAINER_SECURITY, POD_SECURITY } from "../../etcd/lockserver/pods/settings";
import { podLike } from "../../etcd/lockserver/snapshots/pods";
import type { Listed, Store } from "../../etcd/lockserver/snapshots/store";
import { whyUnconfigured, withoutPrefix } from "../../etcd/lockserver/snapshots/store-job";
import type { Api } from "../../kube/api";
import { PODS, type Pod, type PodTemplate, STATEFUL_SETS } from "../../kube/objects";
import { containerStatusesOf, exitMessage, hasEnded, schedulerMessage } from "../../kube/pods";
import { asClause } from "../../util/wording";
import { withCleanUp } from "../clean-up";
import { type Host, printable, say } from "../command";
import { RESOURCES } from "../upload/manifests";
import { IMAGE_FAILURES } from "../upload/transfer";

const PATIENCE_SECONDS = 300;
const MOST_LINES = 1_000_000;

/** Without a lockserver, the pod passes the `restricted` level of Pod Security as a new one's members do. */
const DEFAULT_MEMBER: PodTemplate = {
  spec: { securityContext: POD_SECURITY, containers: [{ name: "etcd", securityContext: CONTAINER_SECURITY }] },
};

function podFor(target: ObjectName, store: Store, member: PodTemplate): Pod {
  const { metadata, spec } = podLike({ target }, member, store, {
    activeDeadlineSeconds: PATIENCE_SECONDS,
    containers: [{ ...store.listing(member), resources: RESOURCES }],
  });
  const name = `kube-storage-snapshots-${randomBytes(4).toString("hex")}`;
  return { metadata: { ...metadata, name, namespace: target.namespace }, spec };
}

function whyStuck(pod: Pod): string | undefined {
  const waiting = containerStatusesOf(pod)[0]?.state?.waiting;
  return IMAGE_FAILURES.includes(waiting?.reason ?? "") ? (waiting?.message ?? waiting?.reason) : whyUnconfigured(pod);
}

export async function listSnapshots(api: Api, target: ObjectName, store: Store, host: Host): Promise<Listed[]> {
  const lockservers = (await api.list(STATEFUL_SETS, { namespace: target.namespace })).filter(isLockserver);
  const wanted = podFor(target, store, named(lockservers, target.name)?.spec.template ?? DEFAULT_MEMBER);
  const { name, namespace } = wanted.metadata;
  const label = labelOf(PODS, wanted.metadata);
  const created = api.create(PODS, wanted);

  const work = async (): Promise<Listed[]> => {
    await created;
    host.stderr.write(printable(`Waiting for ${label} to list ${store.label}.\n`));
    const isBusy = (pod: Pod): boolean => !hasEnded(pod) && !whyStuck(pod);
    const pod = await api.getWhile(PODS, wanted.metadata, isBusy, PATIENCE_SECONDS * 1000);
    if (!pod) throw new Refusal(`${label} was deleted before it had ended. Run the command again.`);
    if (pod.status?.phase !== "Succeeded") {
      const words = exitMessage(containerStatusesOf(pod)[0]?.state?.terminated);
      const cause = words ?? whyStuck(pod) ?? schedulerMessage(pod) ?? pod.status?.message ?? "it did not end in time";
      throw new Refusal(
        `${label} could not list ${store.label}: ${asClause(withoutPrefix(cause))}. Fix that, and run the command again.`,
      );
    }
    const log = await api.readLog(pod, { container: "list", tailLines: String(MOST_LINES) });
    if (log === "forbidden")
      throw new Refusal(
        `The credentials lack "get" on "pods/log" in the namespace ${namespace}. Add that to their role.`,
      );
    if (!log) throw new Refusal(`The log of ${label}, which has the list, could not be read. Run the command again.`);
    return store.readListing(log.text.split("\n"));
  };
  const remove = async (): Promise<void> => {
    await api.delete(PODS, wanted).catch((error: unknown) => {
      const command = `kubectl delete pod ${name} -n ${namespace} --ignore-not-found`;
      say(host, "warning", `${messageOf(error)} Run \`${command}\`.`);
    });
  };
  // A create that failed may have landed all the same.
  return withCleanUp(work, () => created.then(remove, remove));
}

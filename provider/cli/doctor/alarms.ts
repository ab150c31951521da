// What the etcds say about themselves: alarms, and a database near its quota.

import { idOf } from "../../core/common-fields";
import { type ApiType, type KubeObject, type Metadata, namesOf } from "../../core/objects";
import type { EtcdView } from "../../etcd/client/calls";
import { withExitMessages } from "../../etcd/client/crash";
import { recordedLogin } from "../../etcd/client/login";
import { AUTH_ADVICE } from "../../etcd/client/observe";
import { observeWithLinks } from "../../etcd/client/reach";
import { ETCD_KINDS, listMembers } from "../../etcd/find";
import { troublesOf } from "../../etcd/shared/health";
import type { EtcdKind } from "../../etcd/shared/kind";
import type { Api } from "../../kube/api";
import type { Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { listed } from "../../util/wording";
import type { ClusterState } from "./cluster-state";
import { about, aboutEtcd, type Finding, kubectl } from "./finding";

export interface AskedEtcd {
  kind: string;
  etcdKind: EtcdKind;
  metadata: Metadata;
  pods: Pod[];
  /** A member's last error is in a log that the credentials may not read. */
  lacksLog: boolean;
  /** Undefined if the credentials may not ask. */
  view?: EtcdView;
  /** The members that are not Ready. It is empty while the Ready ones are a majority. */
  down: string[];
}

/** `primaries` has the object that stands for each etcd, by its kind. */
export async function askEtcds(api: Api, primaries: ReadonlyMap<ApiType, readonly KubeObject[]>): Promise<AskedEtcd[]> {
  const ask = async (etcdKind: EtcdKind, { metadata }: KubeObject): Promise<AskedEtcd> => {
    const members = await listMembers(api, etcdKind, metadata);
    const heard = await Promise.all(members.map((pod) => withExitMessages(api, pod)));
    const pods = heard.map(({ pod }) => pod);
    const lacksLog = heard.some(({ isForbidden }) => isForbidden);
    const unready = pods.filter((pod) => !isReady(pod));
    const down = unready.length >= pods.length / 2 ? namesOf(unready) : [];
    const view = await observeWithLinks(api, pods, await recordedLogin(api, pods));
    return { kind: etcdKind.primaryType.kind, etcdKind, metadata, pods, lacksLog, view, down };
  };
  return Promise.all(
    ETCD_KINDS.flatMap((etcdKind) =>
      (primaries.get(etcdKind.primaryType) ?? []).map((object) => ask(etcdKind, object)),
    ),
  );
}

const RECOVERY = 'see "Recovering from a disaster", docs/guides/disaster-recovery.md';

/** How a member that has lost its data comes back. It gets the data from the others, so it needs their quorum. */
export function howToRejoin({ etcdKind, view, down }: AskedEtcd): string {
  if (view?.leader || down.length === 0) return etcdKind.runbook.replaceAll("`", '"');
  return `It cannot rejoin while the etcd has no quorum. If most members have lost their data, ${RECOVERY}. Otherwise get those that have theirs running, and run this command again.`;
}

/** Members that are still waiting for a node or a volume have findings of their own. */
export function quorumFindings({ etcds, pendingPods }: ClusterState): Finding[] {
  const pending = pendingPods.map(({ metadata }) => idOf(metadata));
  return etcds
    .filter(({ view }) => view && !view.leader && !view.refusal)
    .filter(({ down, metadata }) => down.some((name) => !pending.includes(idOf({ ...metadata, name }))))
    .map(({ kind, metadata, down }) =>
      about(kind, metadata, {
        severity: "error",
        code: "etcd-no-quorum",
        problem: `Its etcd has no quorum. Not Ready: ${listed(down)}.`,
        fix: `If they have lost their volumes, ${RECOVERY}. Read why they are down: ${kubectl("-n", metadata.namespace ?? "", "describe", "pod", ...down)}`,
      }),
    );
}

export function alarmFindings({ etcds }: ClusterState): Finding[] {
  return etcds.flatMap(({ kind, metadata, view }) =>
    (view ? troublesOf(view, idOf(metadata)) : []).map((trouble) => aboutEtcd(kind, metadata, trouble)),
  );
}

export function refusalFindings({ etcds }: ClusterState): Finding[] {
  return etcds.flatMap(({ kind, metadata, view }) =>
    view?.refusal
      ? about(kind, metadata, {
          severity: "warning",
          code: "etcd-refuses",
          problem: `Its etcd runs but refuses our requests, so its alarms were not checked. ${view.refusal}`,
          fix: AUTH_ADVICE.replaceAll("`", '"'),
        })
      : [],
  );
}

// Compacts an etcd, defragments its members in turn, and clears its alarm.

import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../core/fault";
import type { Write } from "../../core/step";
import {
  compacting,
  defragmenting,
  disarming,
  type EtcdView,
  type MemberStatus,
  movingLeadership,
} from "../../etcd/client/calls";
import type { Login } from "../../etcd/client/login";
import { explainRefusal } from "../../etcd/client/observe";
import { observeWithLinks } from "../../etcd/client/reach";
import { LEAVING_SECONDS, SERVING_LABEL, servingLabelOf } from "../../etcd/lockserver/members/serving";
import { healthyVoters, quotaOf, roughly } from "../../etcd/shared/health";
import { brokenLinkAmongHealthy } from "../../etcd/shared/links";
import { roomForLog } from "../../etcd/shared/settings";
import type { Api } from "../../kube/api";
import { PodUnreachable } from "../../kube/errors";
import { CLAIMS, PODS, type Pod } from "../../kube/objects";
import { perform } from "../../kube/perform";
import { listed } from "../../util/wording";
import { capacityOf } from "../../volumes/claims";
import { withCleanUp } from "../clean-up";
import { missingEtcdRights } from "../target";

const RECOVERY_MS = 60_000;
const POLL_MS = 250;

const NOT_BEGUN = "No member was defragmented.";

type HealthyEtcd = EtcdView & { leader: MemberStatus };

interface Subject {
  api: Api;
  label: string;
  pods: readonly Pod[];
  login: Login;
  print(line: string): void;
}

const nameOf = ({ pod }: MemberStatus): string => pod.metadata.name;

export class Defragmentation {
  constructor(private readonly subject: Subject) {}

  async run(): Promise<void> {
    const { label, print } = this.subject;
    const start = await this.awaitHealthy(0, "Nothing was changed.");
    if (start.alarms.some(({ type }) => type === "CORRUPT")) {
      throw new Refusal(`${label} has a CORRUPT alarm. Nothing was changed. Run \`kube-storage doctor\`.`);
    }
    await this.compact(start.leader);
    let etcd = await this.awaitHealthy(RECOVERY_MS, NOT_BEGUN);
    for (const member of etcd.statuses) await this.checkRoom(member);
    for (const member of [...start.statuses.filter((status) => status !== start.leader), start.leader]) {
      etcd = await this.defragment(etcd, member);
    }
    const full = etcd.statuses.find(({ pod, dbSize }) => quotaOf(pod) > 0n && dbSize >= quotaOf(pod));
    if (full) {
      throw new Refusal(
        `${label} still has ${roughly(full.dbSize)} of data, and its quota is ${roughly(quotaOf(full.pod))}. Delete keys or raise the quota.`,
      );
    }
    for (const alarm of etcd.alarms) await this.send(disarming(etcd.leader, alarm));
    if (etcd.alarms.length > 0) print("Cleared the NOSPACE alarm.");
  }

  private async compact(leader: MemberStatus): Promise<void> {
    await this.send(compacting(leader)).catch((error: unknown) => {
      if (!(error instanceof PodUnreachable && error.message.includes("has been compacted"))) throw error;
    });
    this.subject.print(`Compacted the history up to revision ${leader.revision}.`);
  }

  /** etcd writes a copy of what is in use beside the database. How much that is shows only after the compaction. */
  private async checkRoom(member: MemberStatus): Promise<void> {
    const { api, label } = this.subject;
    const { pod, dbSize, dbSizeInUse } = member;
    const names = pod.spec.volumes?.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []) ?? [];
    const claim = names[0] && (await api.get(CLAIMS, { namespace: pod.metadata.namespace, name: names[0] }));
    if (!claim || dbSizeInUse === undefined) return;
    const needed = dbSize + dbSizeInUse + roomForLog(capacityOf(claim));
    if (needed <= capacityOf(claim)) return;
    throw new Refusal(
      `${label} has no room to defragment: the claim ${claim.metadata.name} has ${roughly(capacityOf(claim))}, and the database of ${roughly(dbSize)}, its copy of ${roughly(dbSizeInUse)} and the log need ${roughly(needed)}. ${NOT_BEGUN} Grow the volumes, and run the command again.`,
    );
  }

  /** Its clients would hang for as long as the member is busy. */
  private async outOfService(member: MemberStatus, work: () => Promise<unknown>): Promise<unknown> {
    const { api, pods } = this.subject;
    if (pods.length === 1 || !servingLabelOf(member.pod)) return work();
    // Without a version, the patch does not conflict with the kubelet's updates of the status.
    const pod = { ...member.pod, metadata: { ...member.pod.metadata, resourceVersion: undefined } };
    const label = async (serves: boolean): Promise<void> =>
      void (await api.patch(PODS, pod, { metadata: { labels: { [SERVING_LABEL]: String(serves) } } }));
    await label(false);
    return withCleanUp(
      () => sleep(LEAVING_SECONDS * 1000).then(work),
      () => label(true),
    );
  }

  /** A member is unavailable while it defragments, so it must not be the leader, and all others must be healthy. */
  private async defragment({ leader, statuses }: HealthyEtcd, member: MemberStatus): Promise<HealthyEtcd> {
    const stopped = "The remaining members were not defragmented.";
    const successor = statuses.find(({ id }) => id !== member.id);
    if (leader.id === member.id && successor) {
      await this.send(movingLeadership(leader, successor));
      await this.awaitHealthy(RECOVERY_MS, stopped);
    }
    await this.outOfService(member, () => this.send(defragmenting(member))).catch((error: unknown) => {
      if (!(error instanceof PodUnreachable && error.message.includes("no space left on device"))) throw error;
      throw new Refusal(
        `The volume of ${nameOf(member)} has no room for a copy of its database. ${stopped} Grow the volumes, and run the command again.`,
      );
    });
    const etcd = await this.awaitHealthy(RECOVERY_MS, stopped);
    const size = etcd.statuses.find(({ id }) => id === member.id)?.dbSize ?? 0n;
    this.subject.print(`Defragmented ${nameOf(member)}, from ${roughly(member.dbSize)} to ${roughly(size)}.`);
    return etcd;
  }

  private send(write: Write): Promise<unknown> {
    return perform(this.subject.api, write);
  }

  private async awaitHealthy(patienceMs: number, outcome: string): Promise<HealthyEtcd> {
    const { api, label, pods, login } = this.subject;
    for (const deadline = Date.now() + patienceMs; ; await sleep(POLL_MS)) {
      const etcd = await observeWithLinks(api, pods, login);
      if (!etcd) throw missingEtcdRights(label, pods);
      if (etcd.refusal) throw new Refusal(`${explainRefusal(label, etcd.refusal)} ${outcome}`);
      const { leader, peers = [] } = etcd;
      const healthy = healthyVoters(etcd);
      const missing = peers.filter(({ id }) => !healthy.some((status) => status.id === id)).map(({ name }) => name);
      const broken = brokenLinkAmongHealthy(etcd);
      if (leader && missing.length === 0 && !broken) return { ...etcd, leader, statuses: healthy };
      if (Date.now() < deadline) continue;
      const unhealthy = missing.length > 0 ? `${listed(missing)} is not a healthy voter` : broken;
      const trouble = leader ? unhealthy : "no quorum answers";
      throw new Refusal(`${label} cannot spare a member, because ${trouble}. ${outcome} Run \`kube-storage doctor\`.`);
    }
  }
}

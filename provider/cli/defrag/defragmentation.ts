// Compacts an etcd, defragments its members in turn, and clears its alarm.

import { Refusal } from "../../core/fault";
import type { Write } from "../../core/step";
import {
  compacting,
  defragmenting,
  disarming,
  type EtcdView,
  type MemberStatus,
  movingLeadership,
} from "../../etcd/admin/calls";
import { explainRefusal, observeEtcd } from "../../etcd/admin/observe";
import { healthyVoters, quotaOf, roughly } from "../../etcd/model/health";
import type { Api } from "../../kube/api";
import { PodUnreachable } from "../../kube/errors";
import type { Pod } from "../../kube/objects";
import { perform } from "../../kube/perform";
import type { Clock } from "../../util/clock";
import { listed } from "../../util/wording";
import { mayNotAsk } from "../target";

const RECOVERY_MS = 60_000;
const POLL_MS = 250;

type Whole = EtcdView & { leader: MemberStatus };

interface Subject {
  api: Api;
  clock: Clock;
  label: string;
  pods: readonly Pod[];
  print(line: string): void;
}

const nameOf = ({ pod }: MemberStatus): string => pod.metadata.name;

export class Defragmentation {
  constructor(private readonly subject: Subject) {}

  async run(): Promise<void> {
    const { label, print } = this.subject;
    const start = await this.awaitWhole(0, "Nothing was changed.");
    if (start.alarms.some(({ type }) => type === "CORRUPT")) {
      throw new Refusal(`${label} has a CORRUPT alarm. Nothing was changed. Run \`kube-storage doctor\`.`);
    }
    await this.compact(start.leader);
    let etcd = start;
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

  /** A member is unavailable while it defragments, so it must not be the leader, and all others must be healthy. */
  private async defragment({ leader, statuses }: Whole, member: MemberStatus): Promise<Whole> {
    const stopped = "The remaining members were not defragmented.";
    const heir = statuses.find(({ id }) => id !== member.id);
    if (leader.id === member.id && heir) {
      await this.send(movingLeadership(leader, heir));
      await this.awaitWhole(RECOVERY_MS, stopped);
    }
    await this.send(defragmenting(member));
    const etcd = await this.awaitWhole(RECOVERY_MS, stopped);
    const size = etcd.statuses.find(({ id }) => id === member.id)?.dbSize ?? 0n;
    this.subject.print(`Defragmented ${nameOf(member)}, from ${roughly(member.dbSize)} to ${roughly(size)}.`);
    return etcd;
  }

  private send(write: Write): Promise<unknown> {
    return perform(this.subject.api, write);
  }

  private async awaitWhole(patienceMs: number, outcome: string): Promise<Whole> {
    const { api, clock, label, pods } = this.subject;
    for (const deadline = clock.now() + patienceMs; ; await clock.sleep(POLL_MS)) {
      const etcd = await observeEtcd(api, pods);
      if (!etcd) throw mayNotAsk(label, pods);
      if (etcd.refusal) throw new Refusal(`${explainRefusal(label, etcd.refusal)} ${outcome}`);
      const { leader, peers = [] } = etcd;
      const healthy = healthyVoters(etcd);
      const missing = peers.filter(({ id }) => !healthy.some((status) => status.id === id)).map(({ name }) => name);
      if (leader && missing.length === 0) return { ...etcd, leader, statuses: healthy };
      if (clock.now() < deadline) continue;
      const trouble = leader ? `${listed(missing)} is not a healthy voter` : "no quorum answers";
      throw new Refusal(`${label} cannot spare a member, because ${trouble}. ${outcome} Run \`kube-storage doctor\`.`);
    }
  }
}

import { isReady } from "../model/controllers";
import { isRunning } from "../model/node";

/** The members that a pod's own flags name. A pod that reads them from a ConfigMap names none. */
function listedBy({ spec }: any): string[] {
  const flag = spec.containers[0].args?.find((argument) => /^--initial-cluster=[^$]/.test(argument));
  return [...(flag ?? "").matchAll(/([\w-]+)=http/g)].map(([, name]) => name);
}

/** Follows the pods, and notes each voter that is stopped while another is down and the quorum still holds. */
export class QuorumWatch {
  /** Under an alarm, a member votes without ever turning Ready. */
  hasAlarm = false;
  /** The members that an EtcdLockserver has before the update and is to have after it. */
  staying?: string[];
  private readonly voters = new Map<string, string>();
  private breaches: string[] = [];

  notice = (pod: any, isGone: boolean) => {
    const { name, uid, deletionTimestamp } = pod.metadata;
    const wasVoter = this.voters.get(name) === uid;
    // One that has been Ready still votes when it fails a probe during an election.
    if (!isGone && isRunning(pod) && (wasVoter || isReady(pod) || this.hasAlarm))
      return void this.voters.set(name, uid);
    if (!wasVoter) return;
    const members = this.staying ?? listedBy(pod);
    const down = members.filter((member) => !this.voters.has(member));
    if (
      (isGone || deletionTimestamp) &&
      members.includes(name) &&
      down.length > 0 &&
      down.length < members.length / 2
    ) {
      this.breaches.push(`${name} was stopped while ${down.join(" and ")} was down`);
    }
    this.voters.delete(name);
  };

  /** The breaches since the last call. */
  take() {
    return this.breaches.splice(0);
  }
}

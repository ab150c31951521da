import { isReady } from "./model/controllers";
import { isRunning, membersOf } from "./model/node";

/** Follows the pods, and notes each voter that is stopped while another is down and the quorum still holds. */
export class QuorumWatch {
  /** Under an alarm, a member votes without ever turning Ready. */
  hasAlarm = false;
  private readonly voters = new Map<string, string>();
  private breaches: string[] = [];

  notice = (pod: any, isGone: boolean) => {
    const { name, uid, deletionTimestamp } = pod.metadata;
    const wasVoter = this.voters.get(name) === uid;
    // One that has been Ready still votes when it fails a probe during an election.
    if (!isGone && isRunning(pod) && (wasVoter || isReady(pod) || this.hasAlarm))
      return void this.voters.set(name, uid);
    if (!wasVoter) return;
    const members = membersOf(pod.spec);
    const down = members.filter((member) => !this.voters.has(member));
    if ((isGone || deletionTimestamp) && down.length > 0 && down.length < members.length / 2) {
      this.breaches.push(`${name} was stopped while ${down.join(" and ")} was down`);
    }
    this.voters.delete(name);
  };

  /** The breaches since the last call. */
  take() {
    return this.breaches.splice(0);
  }
}

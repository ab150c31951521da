// As much of etcd as its membership needs: who may start, who votes, and what its gateway answers.

import { Auth, type Caller } from "./auth";
import type { Process } from "./process";

export interface Member {
  id: string;
  name: string;
  url: string;
  isLearner: boolean;
  /** It has been part of a quorum, so the others know it. */
  hasStarted: boolean;
}

/** One etcd and its data. Every member sees a change at once. */
export class Etcd {
  members: Member[] = [];
  readonly running = new Map<Member, Process>();
  keys = new Map<string, string>();
  auth = new Auth();
  /** The claim and the file that it was restored from. */
  source?: string;
  /** A member and a peer that it reports as inactive although they talk, as after a late failure to dial an old address. */
  misreported: [string, string][] = [];
  private chosen?: Member;
  private added = 0;

  /** As in etcd, it follows from the first peers, so a second etcd may have the same one. */
  private readonly id: string;

  constructor(peers: Record<string, string>, token = "") {
    this.id = `${Object.keys(peers).length}${token.replace(/\D/g, "")}`;
    for (const url of Object.values(peers)) this.add(url, false);
  }

  get voters() {
    return this.members.filter(({ isLearner }) => !isLearner);
  }

  get hasQuorum() {
    return this.voters.some((voter) => this.canLead(voter));
  }

  get leader() {
    if (!this.canLead(this.chosen)) this.chosen = this.voters.find((voter) => this.canLead(voter));
    return this.chosen;
  }

  /** Whether the member leads, or hears from the one that does. */
  isInQuorum(member: Member) {
    return this.talk(member, this.leader);
  }

  private canLead(member?: Member) {
    const { voters } = this;
    return voters.includes(member) && voters.filter((voter) => this.talk(member, voter)).length > voters.length / 2;
  }

  /** Each has to be able to dial the other. Real etcd limps on if only one can, until it has to send a snapshot. */
  private talk(one?: Member, other?: Member) {
    const [a, b] = [this.running.get(one), this.running.get(other)];
    return !!a && !!b && (a === b || (a.reaches(b, other.url) && b.reaches(a, one.url)));
  }

  named(name: string) {
    return this.members.find((member) => member.name === name);
  }

  /** The part of a member's metrics that says whom it reaches. */
  metricsOf(self: Member) {
    const isActive = (peer: Member) =>
      this.talk(self, peer) && !this.misreported.some(([from, to]) => from === self.name && to === peer.name);
    const series = (peer: Member) =>
      `etcd_network_active_peers{Remote="${Number(peer.id).toString(16)}"} ${Number(isActive(peer))}\n`;
    return this.members
      .filter((peer) => peer !== self)
      .map(series)
      .join("");
  }

  /** What the gateway of a running member answers. It throws etcd's own errors. */
  answer(self: Member, version: string, path: string, body: any, caller: Caller = {}): object {
    const header = { cluster_id: this.id, member_id: self.id, revision: "1" };
    const call = path.split("/").slice(2).join("/");
    const leader = this.isInQuorum(self) ? this.leader : undefined;
    if (call !== "auth/authenticate") this.auth.admit(caller);
    if (call === "maintenance/status") return { header, version, dbSize: "20480", leader: leader?.id };
    if (self.isLearner) throw new Error("rpc not supported for learner");
    if (call === "cluster/member/list") return { header, members: this.members.map(describe) };
    if (!leader) throw new Error("request timed out");
    if (call === "auth/authenticate") return this.auth.logIn(body);
    if (call.startsWith("auth/")) return this.auth.answer(call.slice("auth/".length), body);
    if (call === "maintenance/alarm" || call === "kv/range") return { header };
    if (call === "cluster/member/add")
      return { header, member: describe(this.admit(body.peerURLs[0], body.isLearner)) };
    const member = this.members.find(({ id }) => id === (body.ID ?? body.targetID));
    if (!member) throw new Error("member not found");
    if (call === "cluster/member/remove") this.members = this.members.filter((other) => other !== member);
    else if (call === "cluster/member/update") member.url = body.peerURLs[0];
    else if (!this.isInQuorum(member)) throw new Error("that member is not in sync with the leader");
    else if (call === "cluster/member/promote") member.isLearner = false;
    else if (call === "maintenance/transfer-leadership" && self === leader && !member.isLearner) this.chosen = member;
    else throw new Error(`The model does not know the call ${path}.`);
    return { header };
  }

  private admit(url: string, isLearner = false) {
    if (this.voters.some((voter) => !this.isInQuorum(voter))) throw new Error("unhealthy cluster");
    if (this.members.some((member) => member.url === url)) throw new Error("Peer URLs already exists");
    if (isLearner && this.voters.length < this.members.length) throw new Error("too many learner members in cluster");
    return this.add(url, isLearner);
  }

  private add(url: string, isLearner: boolean) {
    const member = { id: String(++this.added), name: /\/\/([^.:]+)/.exec(url)[1], url, isLearner, hasStarted: false };
    this.members.push(member);
    return member;
  }
}

function describe({ id, name, url, isLearner, hasStarted }: Member) {
  return { ID: id, peerURLs: [url], ...(isLearner && { isLearner }), ...(hasStarted && { name, clientURLs: [url] }) };
}

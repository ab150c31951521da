// Which TLS the members are to run now. They restart one at a time, so each stage has to work beside the one before.
//
//   On or off:   plain <-> both schemes <-> TLS. The peer URLs change while every member serves both.
//   Another CA:  trust both -> present the new certificates -> trust the new one alone.

import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import type { PodTemplate, Secret } from "../../../kube/objects";
import { hasUnknown } from "../../../util/json";
import type { Peer } from "../../client/calls";
import { bundleOf, pemIn } from "../../client/certificates";
import { loginOn, rootSecretName } from "../../client/login";
import { type Certificates, type TlsSettings, tlsOf, tlsOn } from "../../client/mounted-tls";
import { podsOf } from "../../shared/live";
import type { Lockserver } from "../model/live";
import { askedTls, generationOf, issuedNames, secretNamesOf, type TlsValues, tlsArgumentFor } from "./fields";

type Stage = "plain" | "both" | "tls";

export function stageOf(tls: TlsSettings | undefined): Stage {
  return tls ? (tls.plainPeers ? "both" : "tls") : "plain";
}

export function secretIn({ secrets }: Lockserver, name: string | undefined): Secret | undefined {
  return named(secrets, name);
}

export function recordedTls({ claims }: Lockserver): TlsSettings | undefined {
  return claims.map(tlsOn).find(Boolean);
}

export function currentTls(live: Lockserver): TlsSettings | undefined {
  return live.primary ? tlsOn(live.primary) : recordedTls(live);
}

/** The declared TLS, except that ours stays for as long as root's certificate is needed to turn auth off. */
function tlsToRun({ values, target }: Goal, live: Lockserver): TlsValues | undefined {
  const [asked, current] = [askedTls(values), currentTls(live)];
  if (!current || current.plainPeers || generationOf(asked) || !loginOn(live.claims).hasCertificate) return asked;
  const held: TlsValues = tlsArgumentFor(target.name, current);
  return generationOf(held) ? held : asked;
}

/** The Secret of root's certificate that this member accepts, if it gives out `https` and we have issued one. */
export function rootSecretFor(live: Lockserver, member: PodTemplate): string | undefined {
  const tls = tlsOf(member);
  const name = tls && !tls.plainPeers && live.login?.hasCertificate ? rootSecretName(tls.server) : undefined;
  return secretIn(live, name) && name;
}

/** The settings for the pod template at the current stage. After the last stage they equal the declared ones. */
export function wantedTls(goal: Goal, live: Lockserver): TlsSettings | undefined {
  const current = currentTls(live);
  if (hasUnknown(goal.values.tls)) return current;
  const asked = tlsToRun(goal, live);
  const stage = nextStage(stageOf(current), asked ? "tls" : "plain", live);
  if (stage === "plain") return undefined;
  const { server, peer, clientTrust, peerTrust } = nextCertificates(goal, live);
  // If `tls` was removed but a joining member delays the next stage, plain clients keep their current setting.
  const plainClients = stage === "both" || (asked ? asked.allowPlainClients === true : current?.plainClients === true);
  return { server, peer, clientTrust, peerTrust, plainPeers: stage === "both", plainClients };
}

export function isSecure({ url }: Peer): boolean {
  return url.startsWith("https:");
}

function nextStage(from: Stage, to: Stage, live: Lockserver): Stage {
  if (from === to || (!live.primary && live.claims.length === 0)) return to;
  // A member that joins has to start with the peer URL under which it was added.
  if (live.roster?.joining) return from;
  if (live.members.length === 1) return to;
  const hasSwitched = live.etcd?.peers?.every((peer) => isSecure(peer) === (to === "tls"));
  return from === "both" && hasSwitched && (to === "plain" || allSpeakTls(live)) ? to : "both";
}

export function allSpeakTls({ members }: Lockserver): boolean {
  return members.every(({ pod }) => pod && tlsOf(pod));
}

/** The generation of the CA that we issue from. Turning TLS off needs one too if the certificates are gone. */
export function issuedGeneration(goal: Goal, live: Lockserver): number | undefined {
  const [asked, current] = [tlsToRun(goal, live), currentTls(live)];
  if (asked || goal.values.tls !== undefined || !current) return generationOf(asked);
  return hasNoWorkload(live) || !secretIn(live, current.server) || !secretIn(live, current.peer) ? 1 : undefined;
}

function hasNoWorkload(live: Lockserver): boolean {
  return !live.primary && podsOf(live).length === 0;
}

/** The certificates after the last stage. The trusted CAs are empty while any of the Secrets cannot be read. */
export function targetCertificates(goal: Goal, live: Lockserver): Certificates {
  const { name } = goal.target;
  const asked = tlsToRun(goal, live);
  const current = currentTls(live);
  const generation = issuedGeneration(goal, live);
  if (!asked && current && generation === undefined) return current;
  const { server, peer, client } = generation ? issuedNames(name, generation) : secretNamesOf(name, asked ?? {});
  const authorityOf = (secret: string): string => pemIn(secretIn(live, secret), "ca.crt");
  // The issued client Secret is left out, because it also holds the old CA during a change of CA.
  const clientTrust = bundleOf(authorityOf(server), generation ? "" : authorityOf(client));
  const isWhole = [server, peer, generation ? server : client].every(authorityOf);
  return isWhole
    ? { server, peer, clientTrust, peerTrust: bundleOf(authorityOf(peer)) }
    : { server, peer, clientTrust: "", peerTrust: "" };
}

function withTrustOf(own: Certificates, other: Certificates): Certificates {
  return {
    ...own,
    clientTrust: bundleOf(own.clientTrust, other.clientTrust),
    peerTrust: bundleOf(own.peerTrust, other.peerTrust),
  };
}

export function trusts(own: Certificates, other: Certificates): boolean {
  const both = withTrustOf(own, other);
  return both.clientTrust === own.clientTrust && both.peerTrust === own.peerTrust;
}

/** Whether every member has a pod, and those that speak TLS all pass the test. */
export function allMembers({ members }: Lockserver, test: (tls: TlsSettings) => boolean): boolean {
  return members.every(({ pod }) => {
    const tls = pod && tlsOf(pod);
    return tls ? test(tls) : pod !== undefined;
  });
}

function nextCertificates(goal: Goal, live: Lockserver): Certificates {
  const current = currentTls(live);
  const target = targetCertificates(goal, live);
  if (!current || hasNoWorkload(live)) return target;
  if (!target.clientTrust) return current;
  const presents = ({ server, peer }: Certificates): boolean => server === target.server && peer === target.peer;
  const holds = askedTls(goal.values)?.keepOldCa === true && !trusts(target, current);
  if (holds || !allMembers(live, (tls) => trusts(tls, target))) return withTrustOf(current, target);
  return presents(current) && allMembers(live, presents) ? target : withTrustOf(target, current);
}

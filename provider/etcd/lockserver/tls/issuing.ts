// The Secrets that `tls: {}` stands for: a CA, and certificates for the members, their peers and their clients.

import { ifOwn, writingCompanion } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { tokenOn } from "../../../core/ownership";
import { deleting, type Write } from "../../../core/step";
import { SECRETS, type Secret } from "../../../kube/objects";
import type { CertificateOrder } from "../../../util/x509";
import { certificatesIn, hasMatchingKey, isTrusted, pemIn } from "../../client/certificates";
import { ROOT, rootSecretName } from "../../client/login";
import { tlsOf } from "../../client/mounted-tls";
import { podsOf } from "../../shared/live";
import { comesWithPrimary } from "../../shared/marks";
import type { Lockserver } from "../model/live";
import { hostOf, MOST_MEMBERS, memberAt, selectorOf } from "../model/names";
import { loginOf, userSecretsOf } from "../model/users";
import { askedTls, extraNamesOf, issuedNames, secretNamesOf, sharedUserName } from "./fields";
import { allMembers, currentTls, issuedGeneration, secretIn, targetCertificates, trusts, wantedTls } from "./stages";

const HOUR_MS = 3600_000;
const YEAR_MS = 365 * 24 * HOUR_MS;
/** The lifetime is long because only `pulumi up` renews a certificate, and a stack may go months without one. */
const LEAF_MS = 2 * YEAR_MS;
const CA_MS = 30 * YEAR_MS;

/** The members let a certificate without any address pass for a peer's. No call comes from this one. */
const NOWHERE = ["0.0.0.0"];

/** One certificate, and the Secret that holds it. */
interface Leaf {
  name: string;
  commonName: string;
  /** The Secret of the CA that signs it, or undefined if that Secret is lost. */
  authority?: Secret;
  /** Undefined for a client. */
  hosts?: string[];
  /** The names that it must no longer have. */
  dropped?: string[];
  /** What its `ca.crt` holds. */
  trust: string;
}

function mountedNames(live: Lockserver): string[] {
  return [currentTls(live), ...podsOf(live).map(tlsOf)].flatMap((tls) => (tls ? [tls.server, tls.peer] : []));
}

/** The generation that is asked for, and any earlier one whose certificates a member still presents. */
function generationsInUse(goal: Goal, live: Lockserver): number[] {
  const { name } = goal.target;
  const isOurs = (generation: number): boolean => {
    const { ca, server } = issuedNames(name, generation);
    const secret = secretIn(live, ca) ?? secretIn(live, server);
    return mountedNames(live).includes(server) && secret !== undefined && tokenOn(secret) !== undefined;
  };
  const mounted = mountedNames(live).map((secret) => Number(/\d+$/.exec(secret)?.[0]));
  return [...new Set([issuedGeneration(goal, live) ?? [], mounted.filter(isOurs)].flat())];
}

function leavesOf(goal: Goal, live: Lockserver): Leaf[] {
  const { name, namespace } = goal.target;
  // The certificates name every possible member, so that scaling needs no new ones.
  const peers = Array.from({ length: MOST_MEMBERS }, (_, i) => hostOf(goal.values, memberAt(goal.values, i).pod));
  const service = `${name}-client`;
  const qualified = [`${service}.${namespace}.svc`, ...peers].flatMap((host) => [host, `${host}.cluster.local`]);
  const extra = extraNamesOf(goal.values);
  const servers = [...new Set([...qualified, service, `${service}.${namespace}`, "localhost", "127.0.0.1", ...extra])];
  const dropped = extraNamesOf(goal.applied?.values ?? {}).filter((host) => !servers.includes(host));
  // etcd checks a caller by a reverse lookup, whose answer has the cluster's domain. Failing that it looks up one name
  // after the other, which keeps the old address of a member that is being replaced in the DNS cache.
  const callers = `${hostOf(goal.values, "*")}.cluster.local`;
  const leaves = generationsInUse(goal, live).flatMap((generation): Leaf[] => {
    const names = issuedNames(name, generation);
    const authority = secretIn(live, names.ca);
    const trust = authority ? pemIn(authority, "tls.crt") : pemIn(secretIn(live, names.server), "ca.crt");
    const root = loginOf(goal.values, live).hasCertificate && rootSecretName(names.server);
    return [
      { name: names.server, commonName: `${name}-server`, authority, hosts: servers, dropped, trust },
      { name: names.peer, commonName: `${name}-peer`, authority, hosts: [...peers, callers], trust },
      ...(root ? [{ name: root, commonName: ROOT, authority, trust }] : []),
    ];
  });
  return [...leaves, ...clientLeaves(goal, live, leaves)];
}

/** Chooses each client's certificate so that, at every stage, the members accept it and it comes with their CAs. */
function clientLeaves(goal: Goal, live: Lockserver, [newest, ...others]: readonly Leaf[]): Leaf[] {
  const trust = wantedTls(goal, live)?.clientTrust;
  if (!askedTls(goal.values) || issuedGeneration(goal, live) === undefined || !newest) return [];
  const { name: etcd } = goal.target;
  const target = targetCertificates(goal, live);
  const isAccepted = target.clientTrust !== "" && allMembers(live, (tls) => trusts(tls, target));
  const shared = issuedNames(etcd, 1).client;
  const secrets = [[sharedUserName(etcd), shared] as const, ...Object.entries(userSecretsOf(goal.values))];
  return secrets.map(([commonName, name]) => {
    const present = pemIn(secretIn(live, name) ?? secretIn(live, shared), "tls.crt");
    const { authority } = (isAccepted ? undefined : others.find((leaf) => isTrusted(present, leaf.trust))) ?? newest;
    return { name, commonName, authority, trust: trust || newest.trust };
  });
}

function renewalOf(secret: Secret | undefined): number {
  const [certificate] = certificatesIn(pemIn(secret, "tls.crt"));
  if (!certificate) return 0;
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  return to - (to - from) / 3;
}

function isDue({ name, authority, hosts = [], dropped = [] }: Leaf, live: Lockserver): boolean {
  const secret = secretIn(live, name);
  if (!secret || live.at >= renewalOf(secret) || !hasMatchingKey(secret)) return true;
  const pem = pemIn(secret, "tls.crt");
  const names = (certificatesIn(pem)[0]?.subjectAltName ?? "").split(", ").map((entry) => entry.replace(/^.*?:/, ""));
  const hasOtherHosts = hosts.some((host) => !names.includes(host)) || dropped.some((host) => names.includes(host));
  return authority !== undefined && (hasOtherHosts || !isTrusted(pem, pemIn(authority, "tls.crt")));
}

/** The names of the Secrets whose certificates have to be issued. */
export function dueSecrets(goal: Goal, live: Lockserver): string[] {
  return leavesOf(goal, live).flatMap((leaf) => (isDue(leaf, live) ? leaf.name : []));
}

/** When the first of our certificates is to be renewed. */
export function nextRenewal(goal: Goal, live: Lockserver): string | undefined {
  const times = leavesOf(goal, live).map(({ name }) => renewalOf(secretIn(live, name)));
  return times.length > 0 ? new Date(Math.min(...times)).toISOString() : undefined;
}

/** The name of the CA's Secret, if it is gone and members still have certificates from it. */
export function lostAuthority(goal: Goal, live: Lockserver): string | undefined {
  const generation = issuedGeneration(goal, live);
  const names = generation === undefined ? undefined : issuedNames(goal.target.name, generation);
  const isInUse = names && !secretIn(live, names.ca) && (secretIn(live, names.server) ?? secretIn(live, names.peer));
  return isInUse ? names.ca : undefined;
}

/** The names of all Secrets that we keep. */
export function ownSecretNames(goal: Goal, live: Lockserver): string[] {
  const authorities = generationsInUse(goal, live).map((generation) => issuedNames(goal.target.name, generation).ca);
  return [...authorities, ...leavesOf(goal, live).map(({ name }) => name)];
}

export function writingSecrets(goal: Goal, live: Lockserver): Write[] {
  const { target } = goal;
  const notBefore = live.at - HOUR_MS;
  const writing = (name: string, trust?: string, certificate?: CertificateOrder): Write[] => {
    const secret = secretIn(live, name);
    if (!secret && !certificate) return [];
    const isSame = trust === undefined || pemIn(secret, "ca.crt") === trust;
    const data = isSame ? undefined : { "ca.crt": Buffer.from(trust).toString("base64") };
    const wanted = { metadata: { name, labels: selectorOf(target.name) }, type: "kubernetes.io/tls", data };
    // The new key and certificate join this data when the write is sent.
    const changes = { data: data ?? (certificate && {}) };
    return writingCompanion(goal, SECRETS, secret, wanted, changes).map((write) => ({ ...write, certificate }));
  };
  const authorities = generationsInUse(goal, live).flatMap((generation) => {
    const { ca } = issuedNames(target.name, generation);
    const isNew = !secretIn(live, ca) && generation === issuedGeneration(goal, live) && !lostAuthority(goal, live);
    const order = { commonName: `${target.name} CA`, notBefore, notAfter: live.at + CA_MS };
    return writing(ca, undefined, isNew ? order : undefined);
  });
  const leaves = leavesOf(goal, live).flatMap((leaf) => {
    const { name, commonName, authority, hosts, trust } = leaf;
    if (!authority || !isDue(leaf, live)) return writing(name, trust || undefined);
    const issuer = { cert: pemIn(authority, "tls.crt"), key: pemIn(authority, "tls.key") };
    const names = { commonName, hosts: hosts ?? NOWHERE, isClientOnly: !hosts };
    return writing(name, trust, { ...names, notBefore, notAfter: live.at + LEAF_MS, issuer });
  });
  const adopted = live.secrets.filter((secret) => comesWithPrimary(goal, live, secret));
  return [...authorities, ...leaves, ...adopted.flatMap(({ metadata }) => writing(metadata.name))];
}

/** Those that come with an adoption count from the start, or the claims would lose the record that leads to them. */
export function ownSecrets(goal: Goal, live: Lockserver): Secret[] {
  return live.secrets.filter((one) => tokenOn(one) && (ifOwn(goal, one) || comesWithPrimary(goal, live, one)));
}

/** The issued Secrets that neither the program nor a member needs any more. */
export function unusedSecrets(goal: Goal, live: Lockserver): Secret[] {
  const asked = askedTls(goal.values);
  const named = asked ? Object.values(secretNamesOf(goal.target.name, asked)) : [];
  const needed = [...ownSecretNames(goal, live), ...mountedNames(live), ...named];
  return ownSecrets(goal, live).filter(({ metadata }) => !needed.includes(metadata.name));
}

/** Deletes a CA last. If a killed run left certificates without their CA, the next run would take the CA for lost. */
export function removingSecrets(secrets: readonly Secret[]): Write[] {
  const rank = ({ metadata }: Secret): number => Number(/-ca-\d+$/.test(metadata.name));
  return secrets.toSorted((a, b) => rank(a) - rank(b)).flatMap((secret) => deleting(SECRETS, secret));
}

// Checks that the certificates are usable, and says what a change of TLS means.

import { labelOf } from "../../../core/common-fields";
import { whyTaken } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { tokenOn } from "../../../core/ownership";
import { type Finding, info, obstacle, refusal, warning } from "../../../core/plan";
import { SECRETS, type Secret } from "../../../kube/objects";
import { equal, hasUnknown } from "../../../util/json";
import { listed, quoted } from "../../../util/wording";
import { certificatesIn, hasMatchingKey, isTrusted, pemIn, SECRET_KEYS } from "../../client/certificates";
import type { TlsSettings } from "../../client/mounted-tls";
import { explainRefusal } from "../../client/observe";
import { runningImages } from "../../shared/settings";
import { EARLIER_PODS, UNRECORDED_RETENTION } from "../../shared/stored";
import { hasFeature, versionOf } from "../../shared/versions";
import type { Lockserver } from "../model/live";
import { hostOf, memberAt } from "../model/names";
import { whyClientsFail } from "./clients";
import {
  askedTls,
  clientSecretName,
  generationOf,
  issuedNames,
  ROLES,
  type SecretNames,
  secretNamesOf,
} from "./fields";
import { dueSecrets, lostAuthority, ownSecretNames } from "./issuing";
import { switchesScheme } from "./peers";
import { currentTls, issuedGeneration, secretIn, stageOf } from "./stages";

type Role = keyof SecretNames;

const USAGES = { "server auth": "1.3.6.1.5.5.7.3.1", "client auth": "1.3.6.1.5.5.7.3.2" };

export function reviewTls(goal: Goal, live: Lockserver): Finding[] {
  const { label, values } = goal;
  const current = currentTls(live);
  if (hasUnknown(values.tls)) return [];
  if (values.tls === undefined && !current) return warnOfKeptPlain(goal, live);
  if (isUnknownToState(goal, current)) {
    return [
      refusal(
        `${label} has TLS, which its state does not know of. Run \`pulumi up --refresh\`, which keeps it unless the program has tls: false.`,
      ),
    ];
  }
  if (live.areSecretsHidden)
    return [warning(`${label}: its certificates were not checked, because these credentials may not read Secrets.`)];
  if (switchesScheme(goal, live) && live.etcd?.refusal) return [refusal(explainRefusal(label, live.etcd.refusal))];
  const forClients =
    goal.applied && !equal(goal.applied.values.tls, values.tls) && whyClientsFail(goal.applied.values, values);
  return [
    ...(forClients ? [warning(`${label}: ${forClients}`)] : []),
    ...(current ? [] : [nameClientSecret(goal)]),
    ...checkBothSchemes(goal, live),
    ...checkGiven(goal, live),
    ...checkIssued(goal, live),
    ...checkMounted(goal, live),
  ];
}

/** An update would turn TLS off, and neither the diff nor the report would show it. */
function isUnknownToState({ applied, values }: Goal, current: TlsSettings | undefined): boolean {
  if (!applied || applied.values.tls !== undefined || values.tls !== undefined) return false;
  // Undoing an update that failed while it turned TLS on is meant to turn it off.
  const hasFailed = applied.incomplete
    ?.split("; ")
    .some((work) => work !== UNRECORDED_RETENTION && work !== EARLIER_PODS);
  return stageOf(current) === "tls" && !hasFailed;
}

/** A program that leaves `tls` out may not expect a new resource to be plain. */
function warnOfKeptPlain({ label, intent }: Goal, { primary, claims }: Lockserver): Finding[] {
  if (intent !== "create" || primary || !claims.some(tokenOn)) return [];
  return [
    warning(
      `${label} starts from the claims of an etcd without TLS, and serves plain HTTP as that did. Set tls: {} for TLS.`,
    ),
  ];
}

function nameClientSecret({ label, values }: Goal): Finding {
  if (values.users) return info(`${label} has TLS and users. The output userSecretNames names each client's Secret.`);
  return info(
    `${label} has TLS. Its clients need the certificate in the Secret ${clientSecretName(values)}, which the output clientSecretName names.`,
  );
}

function checkBothSchemes({ label, values }: Goal, live: Lockserver): Finding[] {
  const images = values.image === undefined ? runningImages(live) : [String(values.image)];
  const isSound = images.every((image) => hasFeature(versionOf(image), { 3: Infinity, 4: 25, 5: 8 }));
  if (isSound || !askedTls(values)?.allowPlainClients) return [];
  return [
    warning(
      `${label}: before 3.4.25 and 3.5.8, a member that serves both schemes may fail its plain clients. Upgrade etcd first, or switch the clients at once.`,
    ),
  ];
}

function checkIssued(goal: Goal, live: Lockserver): Finding[] {
  const { label } = goal;
  const taken = ownSecretNames(goal, live).flatMap((name) => {
    const secret = secretIn(live, name);
    if (!secret) return [];
    const subject = labelOf(SECRETS, secret.metadata);
    if (tokenOn(secret)) return whyTaken(goal, SECRETS, secret) ?? [];
    const otherwise = goal.values.users ? "choose another name" : "name Secrets of your own in tls";
    return `${label} needs the name of the ${subject}, which it did not make. Delete that, or ${otherwise}.`;
  });
  if (taken.length > 0) return taken.map(refusal);
  const due = dueSecrets(goal, live);
  const lost = explainLostAuthority(goal, live);
  if (lost) return [due.length > 0 ? refusal(lost) : warning(lost)];
  const generation = issuedGeneration(goal, live);
  const isAsApplied =
    generation !== undefined && generation === generationOf(goal.applied && askedTls(goal.applied.values));
  if (isAsApplied && !secretIn(live, issuedNames(goal.target.name, generation).ca)) {
    return [
      warning(`${label} has lost its Secrets, and gets a new CA. Its clients fail until they load their Secret again.`),
    ];
  }
  const renewed = due.filter((name) => secretIn(live, name));
  if (renewed.length === 0) return [];
  return [
    warning(
      `${label} renews the certificates in ${listed(renewed)}. No member restarts for that. Clients have to load theirs again before the old one expires.`,
    ),
  ];
}

export function explainLostAuthority(goal: Goal, live: Lockserver): string | undefined {
  const name = lostAuthority(goal, live);
  const next = (generationOf(askedTls(goal.values)) ?? 1) + 1;
  return (
    name &&
    `${goal.label} has lost the Secret ${name}, so its certificates cannot be renewed. Bring that Secret back, or set tls.caGeneration to ${next} for a new CA.`
  );
}

/** A member that restarts with certificates that the others do not trust cannot rejoin them. */
function checkMounted(goal: Goal, live: Lockserver): Finding[] {
  const current = live.primary && live.members.length > 1 ? currentTls(live) : undefined;
  if (!current) return [];
  const { name } = goal.target;
  const canReissue = (secret: string): boolean =>
    ownSecretNames(goal, live).includes(secret) &&
    secretIn(live, issuedNames(name, Number(/\d+$/.exec(secret)?.[0])).ca) !== undefined;
  if (canReissue(current.peer) || isTrusted(pemIn(secretIn(live, current.peer), "tls.crt"), current.peerTrust))
    return [];
  return [
    warning(
      `${goal.label}: the Secret ${current.peer} is gone, or now comes from a CA that the running members do not trust. So they cannot restart one at a time. When the update waits for the first of them, delete the other pods. That pauses etcd and keeps its data.`,
    ),
  ];
}

/** Checks the user's own Secrets. A preview only warns, because the same update may still create or fix them. */
function checkGiven(goal: Goal, live: Lockserver): Finding[] {
  const asked = askedTls(goal.values);
  if (!asked || generationOf(asked) !== undefined) return [];
  const names = secretNamesOf(goal.target.name, asked);
  const problems = ROLES.flatMap((role) => {
    const secret = secretIn(live, names[role]);
    const hosts = hostsFor(role, goal, live);
    const problem = secret ? problemOf(secret, role, hosts, live.at) : "does not exist";
    const needs = hosts.length > 0 ? ` Its certificate needs the names ${listed(hosts)}.` : "";
    return problem ? `tls.${role}SecretName: the Secret ${quoted(names[role])} ${problem}.${needs}` : [];
  });
  const [server, client] = [secretIn(live, names.server), secretIn(live, names.client)];
  if (problems.length === 0 && !isTrusted(pemIn(server, "tls.crt"), pemIn(client, "ca.crt"))) {
    problems.push(
      `tls.clientSecretName: the ca.crt of ${quoted(names.client)} does not trust the certificate in ${quoted(names.server)}, so clients could not use it. Add that CA to it.`,
    );
  }
  return problems.map((text) => obstacle(text));
}

function hostsFor(role: Role, { values, target }: Goal, live: Lockserver): string[] {
  // A single member moves through a temporary second member, which needs a name too.
  const size = Math.max(Number(values.replicas) || 0, live.members.length, values.allowVolumeMigration ? 2 : 1);
  const members = Array.from({ length: size }, (_, ordinal) => hostOf(values, memberAt(values, ordinal).pod));
  return { server: [`${target.name}-client.${target.namespace}.svc`, ...members], peer: members, client: [] }[role];
}

function problemOf(secret: Secret, role: Role, hosts: readonly string[], now: number): string | undefined {
  const absent = SECRET_KEYS.filter((key) => !pemIn(secret, key));
  if (absent.length > 0) return `lacks ${listed(absent)}`;
  const [chain, trust] = [pemIn(secret, "tls.crt"), pemIn(secret, "ca.crt")];
  const [certificate] = certificatesIn(chain);
  if (!certificate) return "has a tls.crt that is no certificate in PEM";
  if (!hasMatchingKey(secret)) return "has a tls.key that does not match its certificate, or needs a password";
  const day = (time: string): string => new Date(time).toISOString().slice(0, 10);
  if (Date.parse(certificate.validTo) <= now) return `has a certificate that expired on ${day(certificate.validTo)}`;
  if (Date.parse(certificate.validFrom) > now + 300_000)
    return `has a certificate that is valid only from ${day(certificate.validFrom)}`;
  const valid = certificatesIn(trust).filter(({ validTo }) => Date.parse(validTo) > now);
  if (!isTrusted(chain, valid.join(""))) return "has a ca.crt that has expired, or did not sign its certificate";
  // etcd's gateway connects to its own member with the server certificate, so that certificate needs "client auth" too.
  const usages = role === "client" ? (["client auth"] as const) : (["server auth", "client auth"] as const);
  const lacking = usages.filter((usage) => certificate.keyUsage?.includes(USAGES[usage]) === false);
  if (lacking.length > 0) return `has a certificate that lacks the usage ${listed(lacking.map(quoted))}`;
  // etcd finds a dialling peer's name by a reverse lookup, which ends in the cluster's domain.
  const hasDomain = (host: string): boolean =>
    certificate.subjectAltName?.includes(`DNS:*${host.slice(host.indexOf("."))}.`) ?? false;
  const unnamed = hosts.filter(
    (host) => !certificate.checkHost(host, { subject: "never", wildcards: role !== "peer" || hasDomain(host) }),
  );
  return unnamed.length > 0 ? `has a certificate that lacks ${listed(unnamed)}` : undefined;
}

// The argument `tls`, and the names of the Secrets that follow from it.

import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, Values } from "../../../core/field";
import { dnsSubdomain, type Rule } from "../../../core/names";
import type { KubeObject } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { boolean, integer, object, type Shape, set, text } from "../../../core/shape";
import { hasUnknown, isObject, type Json, member, toJson, UNKNOWN } from "../../../util/json";
import { childPath, getAt } from "../../../util/path";
import { listed } from "../../../util/wording";
import { HEALTH_PORT, SECURE_PEER_PORT, type TlsSettings, tlsOn } from "../../client/mounted-tls";
import { envNames, variableOf } from "../../shared/fields";
import { TLS_FLAGS } from "./pod";

export interface TlsValues {
  serverSecretName?: string;
  peerSecretName?: string;
  clientSecretName?: string;
  caGeneration?: number;
  allowPlainClients?: boolean;
  keepOldCa?: boolean;
}

export const ROLES = ["server", "peer", "client"] as const;
export type SecretNames = Record<(typeof ROLES)[number], string>;

const members = object({
  serverSecretName: text(dnsSubdomain),
  peerSecretName: text(dnsSubdomain),
  clientSecretName: text(dnsSubdomain),
  caGeneration: integer(1),
  allowPlainClients: boolean,
  keepOldCa: boolean,
});

/** An empty object is kept, because it has the certificates issued. Plain HTTP is stored as no value. */
const shape: Shape = {
  type: "object or false",
  read(value, path, faults) {
    if (typeof value === "object") return members.read(value, path, faults) ?? {};
    const isOn = boolean.read(value, path, []);
    if (typeof isOn !== "boolean") faults.push({ path, message: "must be an object, or false for plain HTTP." });
    return isOn === false ? undefined : {};
  },
};

function initialTls(existing: readonly KubeObject[], values: Values): Values | undefined {
  // Claims that somebody made beforehand hold no etcd yet.
  const marked = existing.filter(tokenOn);
  if (marked.length === 0) return {};
  const [settings] = marked.flatMap((object) => tlsOn(object) ?? []);
  return settings && tlsArgumentFor(objectName(values).name, settings);
}

/** Keeping either flag would leave etcd open in silence, and dropping it would lock out the clients that it is for. */
function explainHalfway(tls: Json | undefined): string | undefined {
  const flags = listed(["allowPlainClients", "keepOldCa"].filter((flag) => member(tls, flag) === true));
  if (!flags) return undefined;
  return `is left out while the etcd has ${flags}. Declare tls: an object without that to end the switch, or false for plain HTTP.`;
}

const hostName: Rule = (host) =>
  dnsSubdomain(host.replace(/^\*\./, "")) &&
  'must be a host name in lowercase or an IPv4 address, without a scheme or a port, such as "etcd.apps.svc".';

export const TLS_FIELDS: readonly Field<"tls" | "extraCertificateNames">[] = [
  {
    path: "tls",
    shape,
    effect: "roll",
    staged: true,
    kept: { initial: initialTls, whyNot: explainHalfway },
    consequence: "Members restart one at a time, up to three times each, and keep the quorum and the data.",
  },
  {
    path: "extraCertificateNames",
    shape: set(text(hostName)),
    effect: "patch",
    consequence: "The members get a new certificate, and none restarts.",
  },
];

export function extraNamesOf({ extraCertificateNames: names }: Values): string[] {
  return Array.isArray(names) && !hasUnknown(names) ? names.map(String) : [];
}

/** The name in the certificate that all clients may share, which etcd takes for a user's once auth is on. */
export function sharedUserName(name: string): string {
  return `${name}-client`;
}

/** Undefined without TLS, and in a preview that does not know yet. */
export function askedTls({ tls }: Values): TlsValues | undefined {
  return isObject(tls) && !hasUnknown(tls) ? (tls as TlsValues) : undefined;
}

/** The generation of our CA that the program asks for. Undefined if it brings its own Secrets. */
export function generationOf(tls: TlsValues | undefined): number | undefined {
  return tls && tls.serverSecretName === undefined ? (tls.caGeneration ?? 1) : undefined;
}

/** Clients keep one name for their Secret, whichever CA has signed what is in it. */
export function issuedNames(name: string, generation: number): SecretNames & { ca: string } {
  const named = (role: string): string => `${name}-${role}-${generation}`;
  return { ca: named("ca"), server: named("server"), peer: named("peer"), client: `${name}-client-tls` };
}

export function secretNamesOf(name: string, tls: TlsValues): SecretNames {
  const issued = issuedNames(name, tls.caGeneration ?? 1);
  return {
    server: tls.serverSecretName ?? issued.server,
    peer: tls.peerSecretName ?? issued.peer,
    client: tls.clientSecretName ?? issued.client,
  };
}

/** The argument that stands for these settings. A pod does not tell which Secret of the user's own its clients have. */
export function tlsArgumentFor(name: string, { server, peer, plainClients }: TlsSettings): Values {
  const generation = Number(/\d+$/.exec(server)?.[0]);
  const secrets =
    server === issuedNames(name, generation).server
      ? { caGeneration: generation > 1 ? generation : undefined }
      : { serverSecretName: server, peerSecretName: peer };
  return toJson({ ...secrets, allowPlainClients: plainClients || undefined });
}

export function clientSecretName(values: Values): string | undefined {
  if (values.tls === undefined) return undefined;
  if (values.tls === UNKNOWN || hasUnknown(getAt(values, "metadata.name"))) return UNKNOWN;
  return secretNamesOf(objectName(values).name, values.tls as TlsValues).client;
}

export function tlsFaults(values: Values): Fault[] {
  const { tls } = values;
  if (!isObject(tls)) return [];
  const faults: Fault[] = [];
  const missing = ROLES.map((role) => `${role}SecretName`).filter((key) => tls[key] === undefined);
  if (missing.length > 0 && missing.length < ROLES.length) {
    faults.push({
      path: "tls",
      message: `lacks ${listed(missing)}. Name all three Secrets, or none to have them issued.`,
    });
  }
  if (missing.length === 0 && tls.caGeneration !== undefined) {
    faults.push({ path: "tls.caGeneration", message: "has no effect with Secrets of your own. Remove it." });
  }
  if (missing.length === 0 && values.extraCertificateNames !== undefined) {
    const message = "has no effect with Secrets of your own. Put the names into your server certificate.";
    faults.push({ path: "extraCertificateNames", message });
  }
  if (values.metricsPort === SECURE_PEER_PORT) {
    faults.push({ path: "metricsPort", message: `is the peers' port under TLS. Use another, such as ${HEALTH_PORT}.` });
  }
  const message = "is set by tls, which is on by default. Remove it, or set tls: false.";
  for (const flag of TLS_FLAGS) {
    if (member(values.extraFlags, flag) !== undefined) faults.push({ path: childPath("extraFlags", flag), message });
    const index = envNames(values).indexOf(variableOf(flag));
    if (index >= 0) faults.push({ path: `extraEnv[${index}]`, message });
  }
  return faults;
}

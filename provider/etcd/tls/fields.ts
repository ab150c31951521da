// The argument `tls`, and the names of the Secrets that follow from it.

import { objectName } from "../../core/common-fields";
import type { Fault } from "../../core/fault";
import type { Field, Values } from "../../core/field";
import { dnsSubdomain } from "../../core/names";
import { boolean, integer, object, type Shape, text } from "../../core/shape";
import { hasUnknown, isObject, member, UNKNOWN } from "../../util/json";
import { childPath, getAt } from "../../util/path";
import { listed } from "../../util/wording";
import { envNames, variableOf } from "../fields";
import { HEALTH_PORT, SECURE_PEER_PORT } from "./mounted";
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

/** An empty object is kept, because `tls: {}` asks the provider to issue the certificates. */
const shape: Shape = { type: "object", read: (value, path, faults) => members.read(value, path, faults) ?? {} };

export const TLS_FIELD: Field<"tls"> = {
  path: "tls",
  shape,
  effect: "roll",
  staged: true,
  consequence: "Members restart one at a time, up to three times each, and keep the quorum and the data.",
};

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
  if (values.metricsPort === SECURE_PEER_PORT) {
    faults.push({ path: "metricsPort", message: `is the peers' port under TLS. Use another, such as ${HEALTH_PORT}.` });
  }
  const message = "is set by tls. Keep one of them.";
  for (const flag of TLS_FLAGS) {
    if (member(values.extraFlags, flag) !== undefined) faults.push({ path: childPath("extraFlags", flag), message });
    const index = envNames(values).indexOf(variableOf(flag));
    if (index >= 0) faults.push({ path: `extraEnv[${index}]`, message });
  }
  return faults;
}

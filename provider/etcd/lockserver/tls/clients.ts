// What an edit means for the clients: which of them fail, and who can newly connect.

import type { Change } from "../../../core/changes";
import type { Values } from "../../../core/field";
import { equal, hasUnknown, type Json, member } from "../../../util/json";
import { askedTls, secretNamesOf } from "./fields";

/** Why clients that run as they do now will fail, if they will. */
export function whyClientsFail(applied: Values, wanted: Values): string | undefined {
  if (hasUnknown(applied.tls) || hasUnknown(wanted.tls)) return undefined;
  const [before, after] = [askedTls(applied), askedTls(wanted)];
  const servedPlain = !before || before.allowPlainClients === true;
  if (!after) {
    return servedPlain
      ? undefined
      : "Clients that use TLS fail from this update on. To switch them without failed writes, apply tls.allowPlainClients first.";
  }
  if (servedPlain && !after.allowPlainClients) {
    return before
      ? "Clients without a certificate fail from this update on."
      : "Clients without a certificate fail from this update on. To switch them without failed writes, apply tls.allowPlainClients first.";
  }
  if (!before || after.keepOldCa) return undefined;
  if (before.keepOldCa) return "Clients that still have a certificate from an earlier CA fail from this update on.";
  return secretNamesOf("", before).server === secretNamesOf("", after).server
    ? undefined
    : "If the CA changes, clients fail until they load their new Secret. To switch them without failed writes, set tls.keepOldCa for this update.";
}

function admitsPlain(tls: Json | undefined): boolean {
  return tls === undefined || typeof tls !== "object" || (member(tls, "allowPlainClients") ?? false) !== false;
}

function opens({ path, before, after }: Change, hadPolicy: boolean): boolean {
  // A value that the report cannot read may have been either.
  if (path === "tls") return (typeof before === "string" || !admitsPlain(before)) && admitsPlain(after);
  if (path === "users") return Boolean(before) && typeof after !== "object";
  if (path === "createNetworkPolicy") return Boolean(before) && after !== true;
  if (path !== "allowedClients" || !hadPolicy) return false;
  const isNarrower =
    Array.isArray(before) && Array.isArray(after) && after.every((one) => before.some((old) => equal(old, one)));
  return !isNarrower;
}

export function whoCanNowConnect(applied: Values, wanted: Values, changes: readonly Change[]): string | undefined {
  const opening = changes.filter((change) => opens(change, Boolean(applied.createNetworkPolicy)));
  if (opening.length === 0) return undefined;
  const behindPolicy = wanted.allowedClients ? "Every client in allowedClients" : "Every pod of its namespace";
  const who = wanted.createNetworkPolicy === true ? behindPolicy : "Every pod in the cluster";
  const can = opening.some(({ after }) => hasUnknown(after) || typeof after === "string")
    ? "may now be able to"
    : "can now";
  return admitsPlain(wanted.tls)
    ? `${who} ${can} read and write all of its data, in plain HTTP and without a certificate.`
    : `${who} ${can} connect to it, and needs only a client certificate to read and write its data.`;
}

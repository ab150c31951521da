// What an edit of `tls` means for the clients.

import type { Values } from "../../../core/field";
import { hasUnknown } from "../../../util/json";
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

// Certificates that have expired, or soon will.

import type { X509Certificate } from "node:crypto";
import { tokenOn } from "../../../core/ownership";
import type { PodTemplate, Secret } from "../../../kube/objects";
import { quoted } from "../../../util/wording";
import { certificatesIn, pemIn } from "../../client/certificates";
import { tlsOf } from "../../client/mounted-tls";
import { type Notice, timestamp } from "../../shared/notice";

/** We renew when a third is left, as cert-manager does. So with a quarter left, a renewal has been missed. */
const WARNING_SHARE = 1 / 4;

const RAISE_GENERATION = "raise `tls.caGeneration`";
const REISSUE = "have its issuer put a new CA and new certificates into the Secrets";

/** Checks each Secret's certificate, and each CA that the members trust. `now` is in epoch milliseconds. */
export function certificateTroubles(template: PodTemplate, secrets: readonly Secret[], now: number): Notice[] {
  const tls = tlsOf(template);
  const ours = secrets.filter((secret) => tokenOn(secret) !== undefined);
  const ourCas = ours
    .flatMap((secret) => certificatesIn(pemIn(secret, "ca.crt") + pemIn(secret, "tls.crt")))
    .filter(({ ca }) => ca);
  const caFix = (ca: X509Certificate): string => {
    if (ourCas.some((own) => isSame(own, ca))) return `Change the CA: ${RAISE_GENERATION}, and run \`pulumi up\`.`;
    const isKnown = secrets.some(({ metadata }) => metadata.name === tls?.server);
    const how = isKnown ? REISSUE : `${RAISE_GENERATION} or, with Secrets of your own, ${REISSUE}`;
    return `Change the CA: ${how}, and run \`pulumi up\`.`;
  };
  const trusted = [tls?.clientTrust, tls?.peerTrust]
    .flatMap((bundle) => certificatesIn(bundle ?? ""))
    .filter((ca, index, all) => all.findIndex((other) => isSame(other, ca)) === index);

  const ofSecret = (secret: Secret): Notice[] => {
    const [certificate] = certificatesIn(pemIn(secret, "tls.crt"));
    const where = `in the Secret ${quoted(secret.metadata.name)}`;
    const fix = ours.includes(secret) ? "Run `pulumi up`, which renews it." : "Have its issuer renew it.";
    if (!certificate) {
      return [{ severity: "error", code: "certificate-unreadable", problem: `has no readable tls.crt ${where}`, fix }];
    }
    const isOurCa = certificate.ca && ours.includes(secret);
    if (isOurCa && trusted.some((ca) => isSame(ca, certificate))) return [];
    return expiryOf(certificate, `has a certificate ${where}`, isOurCa ? caFix(certificate) : fix, now);
  };
  const ofCa = (ca: X509Certificate): Notice[] =>
    expiryOf(ca, `trusts a CA, ${quoted(String(ca.subject).replaceAll("\n", ", "))},`, caFix(ca), now);
  return [...secrets.flatMap(ofSecret), ...trusted.flatMap(ofCa)];
}

function isSame(a: X509Certificate, b: X509Certificate): boolean {
  return a.raw.equals(b.raw);
}

function expiryOf({ validFrom, validTo }: X509Certificate, subject: string, fix: string, now: number): Notice[] {
  const [start, end] = [Date.parse(validFrom), Date.parse(validTo)];
  if (now > end) {
    const problem = `${subject} that expired at ${timestamp(end)}`;
    return [{ severity: "error", code: "certificate-expired", problem, fix }];
  }
  if (end - now > (end - start) * WARNING_SHARE) return [];
  const problem = `${subject} that expires at ${timestamp(end)}`;
  return [{ severity: "warning", code: "certificate-expiring", problem, fix }];
}

// A Secret in cert-manager's layout.

import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Secret } from "../../kube/objects";

export const SECRET_KEYS = ["ca.crt", "tls.crt", "tls.key"] as const;

/** Empty where the Secret or the key is missing. */
export function pemIn(secret: Secret | undefined, key: (typeof SECRET_KEYS)[number]): string {
  return Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
}

/** Each round of an operation asks about the same few certificates hundreds of times, and parsing one is slow. */
const parsed = new Map<string, X509Certificate>();

function parse(block: string): X509Certificate {
  const certificate = parsed.get(block) ?? new X509Certificate(block);
  parsed.set(block, certificate);
  return certificate;
}

/** The certificates of a bundle or a chain. None if one of them is damaged. */
export function certificatesIn(pem: string): X509Certificate[] {
  try {
    return (pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).map(parse);
  } catch {
    return [];
  }
}

/** Merges bundles in a fixed order, so that the same set of CAs always gives the same text. */
export function bundleOf(...bundles: string[]): string {
  const blocks = bundles.flatMap(certificatesIn).map((certificate) => certificate.toString());
  return [...new Set(blocks)].sort().join("");
}

/** Whether the first certificate of a chain leads to one in the bundle. */
export function isTrusted(chain: string, bundle: string): boolean {
  const [leaf, ...intermediates] = certificatesIn(chain);
  const roots = certificatesIn(bundle);
  const leadsToRoot = (certificate: X509Certificate, others: readonly X509Certificate[]): boolean => {
    const signed = (issuer: X509Certificate): boolean =>
      certificate.issuer === issuer.subject && certificate.verify(issuer.publicKey);
    const next = others.find(signed);
    return (
      roots.some(signed) ||
      (next !== undefined &&
        leadsToRoot(
          next,
          others.filter((other) => other !== next),
        ))
    );
  };
  return leaf !== undefined && leadsToRoot(leaf, intermediates);
}

/** The key that each certificate was found to match, since parsing a key is slower still. */
const matched = new WeakMap<X509Certificate, string>();

export function hasMatchingKey(secret: Secret): boolean {
  const [[certificate], key] = [certificatesIn(pemIn(secret, "tls.crt")), pemIn(secret, "tls.key")];
  if (!certificate) return false;
  try {
    if (matched.get(certificate) !== key && !certificate.checkPrivateKey(createPrivateKey(key))) return false;
  } catch {
    return false;
  }
  matched.set(certificate, key);
  return true;
}

// A Secret in cert-manager's layout.

import { X509Certificate } from "node:crypto";
import type { Secret } from "../../kube/objects";

export const SECRET_KEYS = ["ca.crt", "tls.crt", "tls.key"] as const;

/** Empty where the Secret or the key is missing. */
export function pemIn(secret: Secret | undefined, key: (typeof SECRET_KEYS)[number]): string {
  return Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
}

/** The certificates of a bundle or a chain. None if one of them is damaged. */
export function certificatesIn(pem: string): X509Certificate[] {
  try {
    return (pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).map(
      (block) => new X509Certificate(block),
    );
  } catch {
    return [];
  }
}

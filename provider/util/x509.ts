import { randomUUID } from "node:crypto";
import { isIP } from "node:net";

/** A certificate and its private key, both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface CertificateOrder {
  commonName: string;
  /** In epoch milliseconds. */
  notBefore: number;
  notAfter: number;
  /** Without an issuer, the certificate is a self-signed CA. */
  issuer?: KeyPair;
  /** Host names and addresses. */
  hosts?: string[];
  /** Otherwise it is valid for a server too. */
  isClientOnly?: boolean;
}

const ALT_NAME = { host: 2, address: 7 } as const;

/** Makes a new key, and a certificate for it. */
export async function issue(order: CertificateOrder): Promise<KeyPair> {
  const { commonName, notBefore, notAfter, issuer, hosts, isClientOnly } = order;
  const { generate } = await import("selfsigned");
  const altNames = hosts?.map((host) =>
    isIP(host) ? { type: ALT_NAME.address, ip: host } : { type: ALT_NAME.host, value: host },
  );
  // Two CAs stand side by side while one replaces the other, and a verifier tells them apart by their subjects.
  const subject = issuer ? commonName : `${commonName} ${randomUUID().slice(0, 8)}`;
  const made = await generate([{ name: "commonName", value: subject }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(notBefore),
    notAfterDate: new Date(notAfter),
    ca: issuer,
    extensions: [
      { name: "basicConstraints", cA: !issuer, critical: true },
      { name: "keyUsage", digitalSignature: true, keyCertSign: !issuer, critical: true },
      ...(issuer ? [{ name: "extKeyUsage", clientAuth: true, serverAuth: !isClientOnly } as const] : []),
      ...(altNames ? [{ name: "subjectAltName", altNames } as const] : []),
    ],
  });
  return { cert: `${made.cert.trim()}\n`, key: `${made.private.trim()}\n` };
}

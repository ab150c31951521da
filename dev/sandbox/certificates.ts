import { randomUUID } from "node:crypto";
import { generate } from "selfsigned";

/** A certificate and its private key, both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

type Options = NonNullable<Parameters<typeof generate>[1]>;

async function issue(commonName: string, options: Options): Promise<KeyPair> {
  const made = await generate([{ name: "commonName", value: commonName }], {
    keyType: "ec",
    algorithm: "sha256",
    ...options,
  });
  return { cert: `${made.cert.trim()}\n`, key: `${made.private.trim()}\n` };
}

export function createAuthority(): Promise<KeyPair> {
  return issue(`sandbox-${randomUUID()}`, {
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, digitalSignature: true, critical: true },
    ],
  });
}

export function issueServingCertificate(ca: KeyPair, addresses: string[] = []): Promise<KeyPair> {
  return issue("kube-apiserver", {
    ca,
    extensions: [
      { name: "extKeyUsage", serverAuth: true },
      {
        name: "subjectAltName",
        altNames: [
          ...["127.0.0.1", ...addresses].map((ip) => ({ type: 7 as const, ip })),
          { type: 2, value: "localhost" },
        ],
      },
    ],
  });
}

/** The API server knows the holder as the RBAC subject `{ kind: "User", name: user }`. */
export function issueClientCertificate(ca: KeyPair, user: string): Promise<KeyPair> {
  return issue(user, { ca, extensions: [{ name: "extKeyUsage", clientAuth: true }] });
}

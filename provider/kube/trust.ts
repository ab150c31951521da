import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import {
  type ConnectionOptions,
  checkServerIdentity,
  createSecureContext,
  rootCertificates,
  type SecureContextOptions,
} from "node:tls";
import { messageOf } from "../core/fault";
import { Unreachable } from "./errors";

/** The CAs that may sign the server's certificate: the kubeconfig's own, or the system's if it names none. */
export async function authorities(ca: Buffer | undefined, env: NodeJS.ProcessEnv): Promise<SecureContextOptions["ca"]> {
  if (!ca) return systemAuthorities(env);
  if (ca.includes("CERTIFICATE-----")) return ca;
  throw new Unreachable(
    "The kubeconfig's certificate authority holds no certificate. Give a PEM file as certificate-authority, or that file in base64 as certificate-authority-data.",
  );
}

/** What is trusted when the kubeconfig names no CA: the system's store, as for kubectl, and all that Node trusts. */
export async function systemAuthorities(env: NodeJS.ProcessEnv): Promise<string[]> {
  const { systemCertsAsync } = await import("system-ca");
  // A slim container has no store, and Node itself ignores an extra file that it cannot read.
  const system = await systemCertsAsync({ env }).catch(() => []);
  const extra = env.NODE_EXTRA_CA_CERTS ? await readFile(env.NODE_EXTRA_CA_CERTS, "utf8").catch(() => []) : [];
  return [...new Set([system, extra, rootCertificates].flat())];
}

/** The TLS options for a peer whose certificate must be valid for `name`, a host name or an IP address. */
export function tlsOptions(
  name: string,
  certificates: Pick<SecureContextOptions, "ca" | "cert" | "key">,
  insecure: boolean,
): ConnectionOptions {
  try {
    return {
      // Go trusts every certificate that it is given. Without this flag, OpenSSL also wants the root above it.
      secureContext: createSecureContext({ ...certificates, allowPartialTrustChain: true }),
      rejectUnauthorized: !insecure,
      // TLS does not allow an IP address as the server name.
      servername: isIP(name) ? "" : name,
      // Without a server name, Node would check a tunnelled connection against the proxy's host.
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    };
  } catch (error) {
    throw new Unreachable(
      `The client certificate or its key cannot be used (${messageOf(error)}). Check that kubectl can log in.`,
    );
  }
}

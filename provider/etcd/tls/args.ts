import type { Input } from "@pulumi/pulumi";

/** Name all three Secrets, or none. Each holds `ca.crt`, `tls.crt` and `tls.key`, as cert-manager writes them. */
export interface TlsArgs {
  /** What the members show to clients. Default: issued. Changing it restarts the members one at a time. */
  serverSecretName?: Input<string>;
  /** What the members show to each other. Default: issued. Changing it restarts the members one at a time. */
  peerSecretName?: Input<string>;
  /** What clients show. Default: issued. A change to another CA restarts the members one at a time. */
  clientSecretName?: Input<string>;
  /** Raise it for a new CA. Default: 1. Changing it restarts each member three times. */
  caGeneration?: Input<number>;
  /**
   * Serves plain HTTP too, on the same port and to anybody, while clients switch. Default: `false`. Changing it
   * restarts the members one at a time.
   */
  allowPlainClients?: Input<boolean>;
  /**
   * Pauses a change of the CA where both are trusted, while clients switch. Default: `false`. Changing it back
   * finishes the change, and restarts the members one at a time.
   */
  keepOldCa?: Input<boolean>;
}

// A running etcd, as the network sees it. It reads its CAs when it starts, and its certificates for each connection.
import { X509Certificate } from "node:crypto";
import type { ApiServer } from "./api-server";
import { readerOf } from "./files";

/** One end of a TLS connection, in PEM. */
export interface Party {
  ca?: string;
  cert?: string;
}

const MAX_CERTIFICATES = 1000;

/** Computes once for each text. */
function byText<T>(compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (results.size > MAX_CERTIFICATES) results.clear();
    return results.get(text) ?? results.set(text, compute(text)).get(text);
  };
}

const parse = byText((pem) => new X509Certificate(pem));

const verdictsOn = byText((cert) => {
  const leaf = parse(cert);
  const isIssuer = byText((pem) => leaf.checkIssued(parse(pem)) && leaf.verify(parse(pem).publicKey));
  return {
    from: Date.parse(leaf.validFrom),
    to: Date.parse(leaf.validTo),
    isSignedBy: byText((bundle) => bundle.split(/(?=-----BEGIN)/).some(isIssuer)),
    names: byText((host) => !!leaf.checkHost(host, { subject: "never" })),
  };
});

function trusts({ ca }: Party, { cert }: Party, now: number, host?: string) {
  if (!ca || !cert) return false;
  const { from, to, isSignedBy, names } = verdictsOn(cert);
  return isSignedBy(ca) && from <= now && now < to && (!host || names(host));
}

class Port {
  private readonly ca?: string;

  constructor(
    private readonly server: ApiServer,
    private readonly urls: string,
    readTrust: () => string | undefined,
    private readonly readCertificate: () => string | undefined,
  ) {
    this.ca = readTrust();
  }

  get party(): Party {
    return { ca: this.ca, cert: this.readCertificate() };
  }

  get lacksFiles() {
    return this.urls.includes("https:") && !(this.ca && this.readCertificate());
  }

  accepts(url: string, caller: Party = {}) {
    const [, scheme, host, port] = /^(\w+):\/\/(.*):(\d+)$/.exec(url);
    if (!this.urls.includes(`${scheme}://0.0.0.0:${port}`)) return false;
    const { now } = this.server;
    return scheme === "http" || (trusts(caller, this.party, now, host) && trusts(this.party, caller, now));
  }
}

export class Process {
  readonly clients: Port;
  readonly peers: Port;

  constructor(server: ApiServer, pod: any, container: any, flags: Record<string, string>) {
    const file = (flag: string) => readerOf(server, pod, container, flags[flag]);
    const port = (urls: string, prefix: string) =>
      new Port(server, urls, file(`${prefix}trusted-ca-file`), file(`${prefix}cert-file`));
    this.clients = port(flags["listen-client-urls"] ?? "http://0.0.0.0:2379", "");
    this.peers = port(flags["listen-peer-urls"] ?? "http://0.0.0.0:2380", "peer-");
  }

  reaches(other: Process, peerUrl: string) {
    return other.peers.accepts(peerUrl, this.peers.party);
  }
}

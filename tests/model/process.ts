// A running etcd, as the network sees it. It reads its CAs when it starts, and its certificates for each connection.
import { X509Certificate } from "node:crypto";
import type { ApiServer } from "./api-server";
import { readerOf } from "./files";

/** One end of a TLS connection, in PEM. */
export interface Party {
  ca?: string;
  cert?: string;
}

const MAX_VERDICTS = 1000;
const verdicts = new Map<string, { leaf: X509Certificate; from: number; to: number; isSigned: Map<string, boolean> }>();

function trusts({ ca }: Party, { cert }: Party, now: number, host?: string) {
  if (!ca || !cert) return false;
  if (verdicts.size > MAX_VERDICTS) verdicts.clear();
  if (!verdicts.has(cert)) {
    const leaf = new X509Certificate(cert);
    verdicts.set(cert, { leaf, from: Date.parse(leaf.validFrom), to: Date.parse(leaf.validTo), isSigned: new Map() });
  }
  const { leaf, from, to, isSigned } = verdicts.get(cert);
  if (!isSigned.has(ca)) {
    const roots = ca.split(/(?=-----BEGIN)/).map((block) => new X509Certificate(block));
    isSigned.set(
      ca,
      roots.some((root) => leaf.checkIssued(root) && leaf.verify(root.publicKey)),
    );
  }
  return isSigned.get(ca) && from <= now && now < to && (!host || !!leaf.checkHost(host, { subject: "never" }));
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

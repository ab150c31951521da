// Real etcd processes on loopback ports, without Kubernetes.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Daemon, FRUGAL_GO, freePorts } from "../../dev/sandbox/processes";
import { furtherEtcds } from "../../dev/sandbox/tools";
import { eventually, sandbox } from "./cluster";

export const ETCDS = [sandbox.tools.etcd, ...furtherEtcds()];

export class BareEtcd {
  private constructor(
    readonly dir: string,
    readonly urls: string[],
    readonly daemons: Daemon[],
  ) {}

  static async during(binary: string, size: number, work: (etcd: BareEtcd) => Promise<void>) {
    const dir = mkdtempSync(join(sandbox.dir, "bare-etcd-"));
    const all = (await freePorts(2 * size)).map((port) => `http://127.0.0.1:${port}`);
    const [urls, peers] = [all.slice(0, size), all.slice(size)];
    const daemons = urls.map((url, i) => {
      const flags = {
        name: `m${i}`,
        "data-dir": join(dir, `m${i}`),
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peers[i],
        "initial-advertise-peer-urls": peers[i],
        "initial-cluster": peers.map((peer, j) => `m${j}=${peer}`).join(),
        "initial-cluster-token": dir,
        // A busy machine must not change the leader.
        "election-timeout": 5000,
      };
      const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
      return new Daemon(`m${i}`, dir, [binary, ...args], { env: { ...process.env, ...FRUGAL_GO } });
    });
    const etcd = new BareEtcd(dir, urls, daemons);
    try {
      for (const member of urls.keys()) await eventually(() => etcd.post("kv/range", { key: btoa("a") }, member));
      await work(etcd);
    } finally {
      await Promise.all(daemons.map((daemon) => daemon.stop("SIGKILL")));
    }
  }

  async post(path: string, body: object = {}, member = 0): Promise<any> {
    const request = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(20_000) };
    const response = await fetch(`${this.urls[member]}/v3/${path}`, request);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  statuses() {
    return Promise.all(this.urls.map((_, member) => this.post("maintenance/status", {}, member)));
  }

  async metrics(member = 0) {
    return (await fetch(`${this.urls[member]}/metrics`)).text();
  }
}

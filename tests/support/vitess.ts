// Real Vitess programs, where variables name their binaries. They reach a lockserver by its Service's name.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Guest } from "../../dev/sandbox/guest";
import { eventually, kube, sandbox } from "./cluster";

export const VTCTLDCLIENT = process.env.KUBE_STORAGE_VTCTLDCLIENT;
/** vtctldclient has no flags for a topology with TLS, so that takes a vtctld. It does not run as root. */
export const VTCTLD = process.env.KUBE_STORAGE_VTCTLD;

const GRPC_PORT = 15999;

export interface External {
  implementation: string;
  address: string;
  rootPath: string;
}

export const topoFlags = ({ implementation, address, rootPath }: External) => [
  `--topo-implementation=${implementation}`,
  `--topo-global-server-address=${address}`,
  `--topo-global-root=${rootPath}`,
];

/** Writes a Secret's files into a new folder of the sandbox, as a volume would hold them. */
export async function mountSecret(name: string, namespace: string, folder: string) {
  mkdirSync(folder, { recursive: true });
  const { data } = await kube.get("Secret", name, namespace);
  for (const [file, content] of Object.entries(data)) writeFileSync(join(folder, file), atob(content), { mode: 0o600 });
  return folder;
}

export class VitessClient {
  private constructor(
    private readonly guest: Guest,
    private readonly flags: string[],
  ) {}

  /** vtctldclient alone, which opens the topology anew for each command. */
  static async direct(namespace: string, external: External) {
    return new VitessClient(await Guest.enter(sandbox, kube, namespace), ["--server=internal", ...topoFlags(external)]);
  }

  /** vtctldclient in front of a vtctld with these flags, which keeps one connection to the topology. */
  static async throughVtctld(namespace: string, flags: string[]) {
    const guest = await Guest.enter(sandbox, kube, namespace);
    const listeners = [`--bind-address=${guest.address}`, `--grpc-bind-address=${guest.address}`];
    const args = [...flags, "--port=15000", `--grpc-port=${GRPC_PORT}`, "--service-map=grpc-vtctld", ...listeners];
    const client = new VitessClient(guest, [`--server=${guest.address}:${GRPC_PORT}`]);
    try {
      const vtctld = guest.start({ program: VTCTLD, args, env: { VTDATAROOT: guest.folder } });
      await vtctld.waitUntil(() => vtctld.log().includes("Listening for gRPC calls"));
      return client;
    } catch (error) {
      await client.stop();
      throw error;
    }
  }

  async run(...args: string[]) {
    await this.guest.publishHosts();
    const file = this.guest.copyOf({ program: VTCTLDCLIENT });
    const options = { cwd: this.guest.folder, env: {} };
    return (await promisify(execFile)(file, [...this.flags, "--action-timeout=20s", ...args], options)).stdout.trim();
  }

  /** Vitess creates no keyspace until it has a cell. This one shares the global lockserver. */
  async addCell(name: string, { address, rootPath }: External) {
    await this.run("AddCellInfo", `--server-address=${address}`, `--root=${rootPath}-${name}`, name);
  }

  /** Writes a keyspace with one shard. The shard is written under the keyspace's lock, which is an etcd lease. */
  async createKeyspace(name: string) {
    await this.run("CreateKeyspace", "--durability-policy=semi_sync", name);
    await this.run("CreateShard", `${name}/-`);
  }

  /** The keyspaces that are there just as `createKeyspace` wrote them. */
  keyspaces(): Promise<string[]> {
    return eventually(async () => {
      const whole = [];
      for (const { name, keyspace } of JSON.parse(await this.run("GetKeyspaces"))) {
        const { shards } = JSON.parse(await this.run("FindAllShardsInKeyspace", name));
        if (keyspace.durability_policy === "semi_sync" && "-" in shards) whole.push(name);
      }
      return whole;
    });
  }

  stop() {
    return this.guest.stop();
  }
}

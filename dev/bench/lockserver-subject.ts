// One EtcdLockserver with a database of 200 MB, and the operations that the benchmark puts it through.

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { type ClusterInfo, LOOP_DRIVER } from "../cluster/layout";
import type { Kube } from "../kube";
import { root } from "../sandbox/root";
import { ServiceClient } from "../service-client";
import { type Command, run } from "./measure";
import { type PulumiTool, toolIn } from "./pulumi";

const VALUES = 400;
const VALUE_BYTES = 500_000;

interface Settings {
  replicas: number;
  storageClassName: string;
  storage: string;
  generation: string;
  tls: object | false;
}

export interface Operation {
  title: string;
  edit?: Partial<Settings>;
  /** What a user or a client does first. */
  before?(subject: Subject): unknown;
  /** In place of `pulumi up`, a command of `kube-storage`. */
  command?: string;
}

const switchCertificates = (subject: Subject): Promise<void> => subject.readCredentials();

export const OPERATIONS: readonly Operation[] = [
  { title: "Growth", edit: { storage: "4Gi" } },
  { title: "Roll", edit: { generation: "2" } },
  { title: "Move to another class and a smaller size", edit: { storageClassName: "other", storage: "2Gi" } },
  { title: "3 to 5 members", edit: { replicas: 5 } },
  { title: "5 to 3", edit: { replicas: 3 } },
  { title: "Repair of a lost volume", before: (subject) => subject.loseVolume() },
  { title: "`defrag`", command: "defrag" },
  { title: "A new CA: trust it", edit: { tls: { caGeneration: 2, keepOldCa: true, allowPlainClients: true } } },
  {
    title: "A new CA: switch to it",
    edit: { tls: { caGeneration: 2, allowPlainClients: true } },
    before: switchCertificates,
  },
  { title: "TLS off", edit: { tls: false }, before: ({ client }) => Object.assign(client, { credentials: undefined }) },
  { title: "TLS on", edit: { tls: { allowPlainClients: true } } },
];

export class Subject {
  readonly client: ServiceClient;
  private readonly tool: PulumiTool;
  private settings: Settings = { replicas: 3, storageClassName: "standard", storage: "2Gi", generation: "1", tls: {} };

  constructor(
    private readonly cluster: ClusterInfo,
    private readonly kube: Kube,
    readonly namespace: string,
  ) {
    this.client = new ServiceClient(`topo-client.${namespace}.svc:2379`);
    this.tool = toolIn(cluster, "lockserver", process.cwd());
  }

  async prepare(): Promise<void> {
    const { kube, namespace } = this;
    await kube.create("Namespace", {
      metadata: { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
    });
    const other = { provisioner: LOOP_DRIVER, volumeBindingMode: "WaitForFirstConsumer" };
    if (!(await kube.find("StorageClass", "other")))
      await kube.create("StorageClass", { metadata: { name: "other" }, ...other });
  }

  async fill(): Promise<void> {
    await this.readCredentials();
    for (let key = 0; key < VALUES; key++)
      await this.client.put(`large/${key}`, randomBytes(VALUE_BYTES / 2).toString("hex"));
  }

  /** Declares the operation's edit, and gives the command that carries it out. */
  commandFor({ edit, command }: Omit<Operation, "title">): Command {
    this.settings = { ...this.settings, ...edit };
    const { replicas, storageClassName, storage, generation, tls } = this.settings;
    this.tool.declare({
      topo: {
        metadata: { name: "topo", namespace: this.namespace },
        image: this.cluster.etcdImage,
        dataVolumeClaimTemplate: { storageClassName, resources: { requests: { storage } } },
        resources: { requests: { cpu: "500m" } },
        annotations: { generation },
        allowVolumeMigration: true,
        volumeRetention: "Delete",
        ...{ replicas, tls },
      },
    });
    const up = this.tool.command("apply");
    const cli = [process.execPath, join(root, "dist/cli/entry/main.js"), command ?? "", `${this.namespace}/topo`];
    return { ...up, argv: command ? cli : [...up.argv, "--refresh"] };
  }

  async readCredentials(): Promise<void> {
    const { data = {} } = await this.kube.get("Secret", "topo-client-tls", this.namespace);
    const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((name) => atob(data[name] ?? ""));
    this.client.credentials = { ca, cert, key };
  }

  async loseVolume(): Promise<void> {
    const { kube, namespace } = this;
    await kube.delete("PersistentVolumeClaim", "data-topo-1", namespace);
    await kube.delete("Pod", "topo-1", namespace);
    const wait = ["wait", "--for=delete", "pvc/data-topo-1", "--timeout=5m", "-n", namespace];
    await run({ argv: [this.cluster.tools.kubectl, ...wait], cwd: ".", env: this.cluster.env });
  }

  async destroy(): Promise<void> {
    await run(this.tool.command("destroy"));
  }
}

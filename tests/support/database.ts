// A database under Helm on the cluster with real kubelets, as a move meets it.
import { type ChartOptions, Ledger, writeChart } from "../../dev/database";
import { createNamespace, kube } from "./cluster";
import { isReady } from "./etcd";
import { run } from "./foreign-set";
import { cluster, processWith, soon } from "./nodes";

type Options = Omit<ChartOptions, "namespace" | "ledgerPort"> & { prefix?: string };

export class Database {
  private constructor(
    readonly namespace: string,
    readonly ledger: Ledger,
    readonly chart: string,
    private readonly options: Options,
  ) {}

  static async install(options: Options, values: Record<string, string> = {}) {
    const level = options.isRestricted ? "restricted" : "baseline";
    const namespace = await createNamespace(options.prefix ?? "move", { "pod-security.kubernetes.io/enforce": level });
    const ledger = new Ledger();
    const chart = writeChart(cluster.dir, { ...options, namespace, ledgerPort: await ledger.listen() });
    const database = new Database(namespace, ledger, chart, options);
    await database.upgrade(values);
    await database.expectWriting();
    return database;
  }

  get names() {
    const { kind, replicas = 1 } = this.options;
    return kind === "Deployment" ? ["db"] : Array.from({ length: replicas }, (_, ordinal) => `db-${ordinal}`);
  }

  upgrade(values: Record<string, string>) {
    const settings = Object.entries(values).map(([key, value]) => `--set=${key}=${value}`);
    return run("helm", "upgrade", "--install", "db", this.chart, "-n", this.namespace, ...settings);
  }

  /** The resource that fits its kind. `settings` are given as for a `ClaimVolumes`. */
  program(settings: object, more: object = {}) {
    const { namespace } = this;
    const options = { customTimeouts: { create: "10m", update: "10m" } };
    const byTemplate = Object.fromEntries(Object.entries(settings).map(([key, data]) => [key, { data }]));
    const [type, args] =
      this.options.kind === "Deployment"
        ? ["ClaimVolumes", { claims: { namespace, names: ["data"] }, ...settings }]
        : ["StatefulSetVolumes", { statefulSet: { name: "db", namespace }, ...byTemplate }];
    return { volumes: { type, args: { ...args, allowVolumeMigration: true, ...more }, options } };
  }

  /** A volume, as the process of its database has it mounted. */
  volume(name = this.names[0]) {
    return `/proc/${processWith(`${this.namespace}-${name}`)}/root/data`;
  }

  claims(): Promise<any[]> {
    return kube.list("PersistentVolumeClaim", this.namespace);
  }

  pods(): Promise<any[]> {
    return kube.list("Pod", this.namespace);
  }

  async disks(): Promise<any[]> {
    return (await kube.list("PersistentVolume")).filter(({ spec }) => spec.claimRef?.namespace === this.namespace);
  }

  /** Every database commits a further row, and none has ever lacked one. */
  async expectWriting() {
    const rowsOf = (name: string) => this.ledger.accounts.get(name)?.rows ?? 0;
    const before = new Map(this.names.map((name) => [name, rowsOf(name)]));
    await soon(() => expect(this.names.filter((name) => rowsOf(name) <= before.get(name))).toEqual([]));
    expect(this.ledger.losses).toEqual([]);
  }

  /** It writes, on claims of this class and size, and nothing of a move is left in the namespace. */
  async expectOn(className: string, size: string) {
    await this.expectWriting();
    await soon(async () => {
      const claims = (await this.claims()).map(({ metadata, spec, status }) => ({
        finalizers: metadata.finalizers,
        className: spec.storageClassName,
        size: spec.resources.requests.storage,
        phase: status.phase,
      }));
      const expected = { finalizers: ["kubernetes.io/pvc-protection"], className, size, phase: "Bound" };
      expect(claims).toEqual(this.names.map(() => expected));
      expect((await this.pods()).map(isReady)).toEqual(Array(this.options.replicas ?? 1).fill(true));
    });
  }

  async remove() {
    this.ledger.close();
    await kube.delete("Namespace", this.namespace);
  }
}

export function databaseScenario(name: string, options: Options, body: (database: Database) => Promise<void>) {
  test.concurrent(name, async () => {
    const database = await Database.install(options);
    await body(database).finally(() => database.remove());
  });
}

// A SQLite database that writes all the time, as a Helm chart for the cluster with real kubelets. Each pod tells a
// ledger on the hub of every row that it has committed, so a loss shows whatever has become of the volume.
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { SQLITE_IMAGE } from "./cluster/images";
import { HUB_ADDRESS } from "./cluster/layout";

/** A script named `on-stop` on the volume has the last word before the pod ends. */
const WRITER = `
trap '[ ! -f /data/on-stop ] || sh /data/on-stop; exit 0' TERM
tell() { echo "$DATABASE $*" | nc ${HUB_ADDRESS} "$LEDGER"; }
ask() { sqlite3 -cmd '.timeout 5000' /data/db "$1"; }
ask 'create table if not exists rows (id integer primary key)'
tell start "$(ask 'select count(*) from rows')"
while :; do
  id=$(ask 'insert into rows default values returning id') && tell row "$id"
  sleep 0.25 & wait $!
done`;

export const DATABASE_USER = 1000;
const GRACE_SECONDS = 10;

interface Account {
  rows: number;
  starts: number;
  lastRowAt?: number;
  longestPauseMs: number;
}

export class Ledger {
  /** By database, which is a StatefulSet's pod or the whole of a Deployment. */
  readonly accounts = new Map<string, Account>();
  /** Each time that a database has lacked a row that it had acknowledged. */
  readonly losses: string[] = [];
  /** The databases in the order in which they have started again. */
  readonly restarts: string[] = [];
  private readonly server: Server = createServer((socket) => {
    socket.on("error", () => {});
    createInterface(socket)
      .on("error", () => {})
      .once("line", (line) => {
        this.note(line);
        socket.end();
      });
  });

  async listen(): Promise<number> {
    await once(this.server.listen(0, HUB_ADDRESS), "listening");
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close();
  }

  private note(line: string): void {
    const [name = "", event, number] = line.split(" ");
    const account = this.accounts.get(name) ?? { rows: 0, starts: 0, longestPauseMs: 0 };
    this.accounts.set(name, account);
    const present = Number(number) - (event === "row" ? 1 : 0);
    if (!(present >= account.rows)) this.losses.push(`${name} had ${present} of ${account.rows} rows at a ${event}`);
    if (event === "start" && account.starts++ > 0) this.restarts.push(name);
    if (event !== "row") return;
    const now = performance.now();
    account.longestPauseMs = Math.max(account.longestPauseMs, now - (account.lastRowAt ?? now));
    Object.assign(account, { rows: Number(number), lastRowAt: now });
  }
}

export interface ChartOptions {
  kind: "StatefulSet" | "Deployment";
  namespace: string;
  ledgerPort: number;
  replicas?: number;
  accessMode?: string;
  /** Its pods meet the `restricted` standard. Otherwise they run as root. */
  isRestricted?: boolean;
  nodeSelector?: Record<string, string>;
}

/** Gives the chart's folder. Its values are `size`, `class` and `version`, which is a label on the claims. */
export function writeChart(parent: string, options: ChartOptions): string {
  const chart = mkdtempSync(join(parent, "chart-"));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0\n");
  writeFileSync(join(chart, "values.yaml"), "size: 1Gi\nclass: standard\nversion: v1\n");
  for (const [index, object] of objectsOf(options).entries())
    writeFileSync(join(chart, `templates/${index}.yaml`), JSON.stringify(object));
  return chart;
}

function objectsOf(options: ChartOptions): object[] {
  const {
    kind,
    namespace,
    ledgerPort,
    replicas = 1,
    accessMode = "ReadWriteOnce",
    isRestricted,
    nodeSelector,
  } = options;
  const labels = { app: "db" };
  const ofPod = { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };
  const container = {
    name: "db",
    image: SQLITE_IMAGE,
    // The last word lets a test find the process.
    command: ["sh", "-c", WRITER, `${namespace}-$(DATABASE)`],
    env: [
      { name: "DATABASE", ...(kind === "StatefulSet" ? ofPod : { value: "db" }) },
      { name: "LEDGER", value: String(ledgerPort) },
    ],
    volumeMounts: [{ name: "data", mountPath: "/data" }],
    securityContext: isRestricted ? { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } } : undefined,
  };
  const user = { runAsUser: DATABASE_USER, runAsGroup: DATABASE_USER, fsGroup: DATABASE_USER, runAsNonRoot: true };
  const security = { ...user, fsGroupChangePolicy: "OnRootMismatch", seccompProfile: { type: "RuntimeDefault" } };
  const pod = {
    containers: [container],
    terminationGracePeriodSeconds: GRACE_SECONDS,
    nodeSelector,
    securityContext: isRestricted ? security : undefined,
  };
  const claim = {
    metadata: { name: "data", labels: { version: "{{ .Values.version }}" }, annotations: { team: "data" } },
    spec: {
      storageClassName: "{{ .Values.class }}",
      accessModes: [accessMode],
      resources: { requests: { storage: "{{ .Values.size }}" } },
    },
  };
  const workload = (podSpec: object, more: object): object => ({
    apiVersion: "apps/v1",
    kind,
    metadata: { name: "db" },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec }, ...more },
  });
  if (kind === "StatefulSet") return [workload(pod, { serviceName: "db", volumeClaimTemplates: [claim] })];
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  return [{ apiVersion: "v1", kind: "PersistentVolumeClaim", ...claim }, workload({ ...pod, volumes }, {})];
}

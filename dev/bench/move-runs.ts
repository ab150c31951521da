// Runs on the cluster's hub, in the project's folder. The tools take turns at moving one StatefulSet between two classes.

import { setTimeout as sleep } from "node:timers/promises";
import { processWith } from "../cluster/find-process";
import { RSYNC_IMAGE } from "../cluster/images";
import { LOOP_DRIVER, readCluster } from "../cluster/layout";
import { main } from "../cluster/run";
import { Ledger, writeChart } from "../database";
import { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { checkFiles, fill } from "./files";
import { type Command, median, run, withSpread } from "./measure";
import { toolIn } from "./pulumi";

const NAMESPACE = "bench";
const PODS = ["db-0", "db-1", "db-2"];
const FILES = 50_000;
const CLASSES = ["first", "second"];

const [dir = "", , runs] = process.argv.slice(2);
const cluster = readCluster(dir);
const kube = new Kube(cluster.kubeconfig);
const ledger = new Ledger();
const { KUBE_STORAGE_PVMIGRATE: pvmigrate } = process.env;

const command = (...argv: string[]): Command => ({ argv, cwd: process.cwd(), env: cluster.env });
const volumeOf = (pod: string): string => `/proc/${processWith(`${NAMESPACE}-${pod}`)}/root/data`;

function ours(_from: string, to: string): Command {
  const tool = toolIn(cluster, "move", process.cwd());
  const statefulSet = { name: "db", namespace: NAMESPACE };
  tool.declare({ db: { statefulSet, storageClassName: { data: to }, allowVolumeMigration: true } });
  const apply = tool.command("apply");
  // It has to find the claims where the other tool has left them.
  return { ...apply, argv: [...apply.argv, "--refresh"] };
}

function theirs(from: string, to: string): Command {
  const flags = { "source-sc": from, "dest-sc": to, namespace: NAMESPACE, "rsync-image": RSYNC_IMAGE };
  const words = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  return command(pvmigrate ?? "", ...words, "--skip-preflight-validation");
}

async function untilAllWrite(): Promise<void> {
  const rowsOf = (pod: string): number => ledger.accounts.get(pod)?.rows ?? 0;
  const before = new Map(PODS.map((pod) => [pod, rowsOf(pod)]));
  while (PODS.some((pod) => rowsOf(pod) === before.get(pod))) await sleep(50);
}

/** Each tool starts with nothing left to write back, and without the volumes of the run before. */
async function settle(): Promise<void> {
  const isLeft = async (): Promise<string[]> =>
    (await kube.list("PersistentVolume")).flatMap(({ metadata, status }) =>
      status?.phase === "Bound" ? [] : (metadata?.name ?? []),
    );
  const freeing = { spec: { persistentVolumeReclaimPolicy: "Delete" } };
  for (const name of await isLeft()) await kube.patch("PersistentVolume", name, freeing).catch(() => undefined);
  while ((await isLeft()).length > 0) await sleep(200);
  await run(command("sync"));
  await untilAllWrite();
  for (const account of ledger.accounts.values()) account.longestPauseMs = 0;
}

main(async () => {
  await kube.create("Namespace", { metadata: { name: NAMESPACE } });
  for (const name of CLASSES)
    await kube.create("StorageClass", {
      metadata: { name },
      provisioner: LOOP_DRIVER,
      volumeBindingMode: "WaitForFirstConsumer",
    });
  const ledgerPort = await ledger.listen();
  const chart = writeChart(dir, { kind: "StatefulSet", namespace: NAMESPACE, ledgerPort, replicas: PODS.length });
  await run(command("helm", "install", "db", chart, "-n", NAMESPACE, `--set=size=4Gi,class=${CLASSES[0]}`));
  await untilAllWrite();
  for (const pod of PODS) fill(volumeOf(pod), FILES);

  const tools = Object.entries({ "kube-storage": ours, ...(pvmigrate && { pvmigrate: theirs }) });
  const samples = tools.map(([name]) => ({ name, seconds: [] as number[], pauses: [] as number[] }));
  for (let turn = 0; turn < Number(runs) * tools.length; turn++) {
    const [[, commandFor] = [], sample] = [tools[turn % tools.length], samples[turn % tools.length]];
    if (!commandFor || !sample) break;
    await settle();
    const start = performance.now();
    await run(commandFor(CLASSES[turn % 2] ?? "", CLASSES[(turn + 1) % 2] ?? ""));
    await untilAllWrite();
    sample.seconds.push((performance.now() - start) / 1000);
    sample.pauses.push(...PODS.map((pod) => (ledger.accounts.get(pod)?.longestPauseMs ?? 0) / 1000));
    for (const pod of PODS) checkFiles(volumeOf(pod), FILES, turn + 1);
    if (ledger.losses.length > 0) throw new Error(`${sample.name} has lost rows: ${ledger.losses.join("; ")}`);
  }

  const rows = samples.map(({ name, seconds, pauses }) => [name, withSpread(pauses), withSpread(seconds)]);
  const [own, other] = samples;
  const ratio = (part: "pauses" | "seconds"): string =>
    (median(own?.[part] ?? []) / median(other?.[part] ?? [])).toFixed(2);
  const ratios = other ? [["Ratio", ratio("pauses"), ratio("seconds")]] : [];
  console.log(markdownTable(["Tool", "Each pod's downtime, s", "Whole move, s"], [...rows, ...ratios]));
  ledger.close();
  kube.close();
});

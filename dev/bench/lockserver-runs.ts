// Runs on the cluster's hub, in the project's folder. It prints one of the lockserver's tables.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../cache";
import { actOnNode } from "../cluster/control";
import { readCluster } from "../cluster/layout";
import { main } from "../cluster/run";
import { Kube } from "../kube";
import { markdownTable } from "../markdown";
import type { Writes } from "../service-client";
import { OPERATIONS, type Operation, Subject } from "./lockserver-subject";
import { type Command, measure, median, run, withSpread } from "./measure";

const WRITING = { intervalMs: 50, timeoutMs: 2000 };
const DEAD_MS = 20_000;
const RETRY_MS = 5000;
const MOST_RERUNS = 20;

const [dir = "", table, runs] = process.argv.slice(2);
const cluster = readCluster(dir);
const kube = new Kube(cluster.kubeconfig);

interface Sample {
  seconds: number;
  providerCpu: number;
  ownWaiting: number;
  /** A create has no clients. */
  writes?: Writes;
}

async function time({ argv, cwd, env }: Command): Promise<Sample> {
  const log = join(cwd, "pauses.tsv");
  writeFileSync(log, "");
  const NODE_OPTIONS = `--require ${JSON.stringify(require.resolve("./own-waiting"))}`;
  const { seconds, cpu } = await measure(kube, {
    argv,
    cwd,
    env: { ...env, NODE_OPTIONS, KUBE_STORAGE_BENCH_PAUSES: log },
  });
  const pauses = readFileSync(log, "utf8").match(/^[\d.]+/gm) ?? [];
  return { seconds, providerCpu: cpu.provider, ownWaiting: pauses.reduce((sum, ms) => sum + Number(ms) / 1000, 0) };
}

async function underLoad(
  subject: Subject,
  operation: Operation,
  work: (command: Command) => Promise<Sample>,
): Promise<Sample> {
  await operation.before?.(subject);
  const stopWriting = subject.client.startWriting(WRITING);
  const sample = await work(subject.commandFor(operation));
  const writes = await stopWriting();
  const { lost, misdirected, failed, longestPauseMs } = writes;
  const errors = [...new Set([...misdirected, ...failed])].join(" | ");
  process.stderr.write(
    `${operation.title}: ${sample.seconds.toFixed(0)} s, paused for ${longestPauseMs.toFixed(0)} ms, ${failed.length} failed ${errors}\n`,
  );
  if (lost.length > 0) throw new Error(`${lost.length} acknowledged writes were lost.`);
  return { ...sample, writes };
}

/**
 * Kills a node as soon as the operation has touched a pod or a claim of one member. It is the node of another member,
 * which is the worst case. The node comes back after a while, and the command is repeated until it succeeds.
 */
async function withDeadNode({ namespace }: Subject, command: Command): Promise<Sample> {
  const start = performance.now();
  const members = await kube.list("Pod", namespace);
  const known = new Set(members.map(({ metadata }) => metadata?.uid));
  let kill: (member: string) => void = () => {};
  const killed = new Promise<string>((resolve) => {
    kill = resolve;
  }).then(async (member) => {
    const busy = members.find(({ metadata }) => metadata?.name === member)?.spec?.nodeName;
    const node = members.find(({ spec }) => spec?.nodeName !== busy)?.spec?.nodeName ?? "";
    await actOnNode(dir, "kill", node);
    await sleep(DEAD_MS);
    await actOnNode(dir, "start", node);
  });
  const watches = await Promise.all([
    new Cache(kube, "Pod", ({ metadata }) => {
      if (metadata?.namespace === namespace && (metadata.deletionTimestamp || !known.has(metadata.uid)))
        kill(metadata.name ?? "");
    }).start(),
    new Cache(kube, "PersistentVolumeClaim", ({ metadata, status }) => {
      if (metadata?.namespace === namespace && status?.conditions?.length)
        kill(metadata.name?.replace("data-", "") ?? "");
    }).start(),
  ]);
  for (let reruns = 0; ; reruns++, await sleep(RETRY_MS)) {
    const failure = await run(command).then(
      () => undefined,
      (error: Error) => error,
    );
    if (!failure) break;
    process.stderr.write(`${/error: .*/.exec(failure.message)?.[0]}\n`);
    if (reruns === MOST_RERUNS) throw failure;
  }
  for (const watch of watches) watch.stop();
  await killed;
  await run({
    ...command,
    argv: [cluster.tools.kubectl, "wait", "--for=condition=Ready", "pod", "--all", "--timeout=5m", "-n", namespace],
  });
  return { seconds: (performance.now() - start) / 1000, providerCpu: 0, ownWaiting: 0 };
}

function clientColumns(samples: Sample[]): string[] {
  const writes = samples.flatMap((sample) => sample.writes ?? []);
  const sum = (count: (one: Writes) => number): string =>
    writes.reduce((total, one) => total + count(one), 0).toLocaleString("en-US");
  const pause = (Math.max(...writes.map(({ longestPauseMs }) => longestPauseMs)) / 1000).toFixed(2);
  const columns = [
    pause,
    sum(({ acknowledged }) => acknowledged),
    sum(({ retried }) => retried),
    sum(({ failed }) => failed.length),
  ];
  return writes.length > 0 ? columns : columns.map(() => "");
}

function costColumns(samples: Sample[]): string[] {
  const share = median(samples.map(({ ownWaiting, seconds }) => ownWaiting / seconds));
  const cpu = median(samples.map(({ providerCpu }) => providerCpu));
  return cpu > 0
    ? [
        cpu.toFixed(1),
        `${median(samples.map(({ ownWaiting }) => ownWaiting)).toFixed(1)} s, ${(100 * share).toFixed(0)}%`,
      ]
    : ["", ""];
}

main(async () => {
  const killsNodes = table === "dead-node";
  // The other operations are made of rolls.
  const operations = killsNodes
    ? OPERATIONS.slice(
        0,
        OPERATIONS.findIndex(({ command }) => command),
      )
    : OPERATIONS;
  const samples = new Map<string, Sample[]>();
  const note = (title: string, sample: Sample): unknown => samples.set(title, [...(samples.get(title) ?? []), sample]);
  for (let round = 0; round < Number(runs); round++) {
    const subject = new Subject(cluster, kube, `bench-${round}`);
    await subject.prepare();
    const created = await time(subject.commandFor({}));
    if (!killsNodes) note("Create", created);
    await subject.fill();
    for (const operation of operations)
      note(
        operation.title,
        await underLoad(subject, operation, killsNodes ? (command) => withDeadNode(subject, command) : time),
      );
    await subject.destroy();
  }
  const costs = killsNodes ? [] : ["Provider, CPU s", "Own waiting"];
  const rows = [...samples].map(([title, all]) => [
    title,
    withSpread(all.map(({ seconds }) => seconds)),
    ...(killsNodes ? [] : costColumns(all)),
    ...clientColumns(all),
  ]);
  console.log(`${cluster.etcdImage}\n`);
  console.log(
    markdownTable(
      ["Operation", "Wall, s", ...costs, "Longest pause, s", "Writes, none lost", "Retried", "Failed twice"],
      rows,
    ),
  );
  kube.close();
});

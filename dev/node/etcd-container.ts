import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Container, Pod } from "../view";
import { type Environment, environmentOf } from "./environment";
import { FileSet } from "./files";
import { isShell } from "./images";
import { createMounts, type Launch, type Machine, scratchFolder, toLaunch } from "./launch";
import { type Probe, type ProbeTarget, runProbe } from "./probe";
import { resolverFiles } from "./resolver";
import { type ContainerStatus, waitingStatus } from "./status";

type Terminated = NonNullable<NonNullable<ContainerStatus["state"]>["terminated"]>;

/** With the value "fail", the pod's readiness probe fails while its etcd serves, as under a NOSPACE alarm. */
export const READINESS = "sandbox.example.com/readiness";

// Far shorter than a kubelet's, so that tests are quick.
const FAILING_PROBE_MS = 200;
const PASSING_PROBE_MS = 1000;
const GRACE_MS = 1500;
const backOffMs = (failures: number): number => Math.min(500 * 2 ** failures, 5000);

const pause = (ms: number, signal: AbortSignal): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});

/** Runs one container as a real process, restarts it as its policy says, and probes it. */
export class EtcdContainer {
  status: ContainerStatus;
  /** The process, while it runs. */
  process?: ChildProcess;
  /** All that a shell has printed. An etcd prints too much to keep. */
  log?: string;
  private resolver?: { files: FileSet; hosts: Map<string, string> };

  constructor(
    private readonly machine: Machine,
    private readonly pod: Pod,
    readonly container: Container,
    private readonly onChange: () => void,
  ) {
    this.status = waitingStatus(container, pod.spec?.initContainers?.length ? "PodInitializing" : "ContainerCreating");
  }

  /** Resolves once the process has ended for good, or `stop` has fired and the process has ended. */
  async run(restartPolicy: string, stop: AbortSignal): Promise<void> {
    for (let failures = 0; !stop.aborted; failures++) {
      try {
        const environment = await environmentOf(this.machine.cluster.kube, this.pod, this.container);
        createMounts(this.machine, this.pod, this.container, environment);
        const terminated = await this.runOnce(environment, stop);
        if (stop.aborted) return this.update({ ready: false });
        if (restartPolicy === "Never" || (restartPolicy === "OnFailure" && terminated.exitCode === 0)) {
          return this.update({ ready: false, started: false, state: { terminated } });
        }
        this.status = { ...this.status, lastState: { terminated } };
        this.wait("CrashLoopBackOff", "BackOff", `Back-off restarting failed container ${this.container.name}`);
      } catch (error) {
        this.wait("CreateContainerConfigError", "Failed", (error as Error).message);
        // A kubelet does not back off from this.
        failures = -1;
      }
      await pause(backOffMs(failures), stop);
    }
  }

  /** Brings the running process's hosts file up to date. A name stays when its pod goes, as its address does. */
  publishHosts(): void {
    if (!this.resolver) return;
    const { files, hosts } = this.resolver;
    const { network } = this.machine;
    for (const [name, address] of network.hostsAround(this.pod.metadata?.namespace)) hosts.set(name, address);
    files.write(resolverFiles(hosts, network.nodeAddress));
  }

  private async runOnce(environment: Environment, stop: AbortSignal): Promise<Terminated> {
    const { machine, pod, container } = this;
    const root = scratchFolder(machine, pod, container);
    const resolver = { files: new FileSet(join(root, "etc")), hosts: new Map<string, string>() };
    const launch = async (command: string[]): Promise<Launch> => {
      const launched = await toLaunch(machine, pod, container, environment, command);
      for (const [name, address] of launched.hosts) resolver.hosts.set(name, address);
      this.publishHosts();
      return launched;
    };
    const target = { container, address: machine.network.addressOf(pod), toLaunch: launch };
    const startedAt = new Date();
    if (this.status.lastState) this.status = { ...this.status, restartCount: this.status.restartCount + 1 };
    rmSync(root, { recursive: true, force: true });
    if (!isShell(container)) this.resolver = resolver;
    const ending = await launch([...(container.command ?? []), ...(container.args ?? [])])
      .then((command) => this.supervise(command, target, stop))
      .catch((error: Error) => ({ exitCode: 128, reason: "StartError", message: error.message }));
    this.resolver = undefined;
    this.process = undefined;
    return { ...ending, startedAt, finishedAt: new Date() };
  }

  private async supervise(
    { file, args, env, cwd }: Launch,
    target: ProbeTarget,
    stop: AbortSignal,
  ): Promise<{ exitCode: number; reason: string; message?: string }> {
    const { namespace, name } = this.pod.metadata ?? {};
    const exited = new AbortController();
    stop.throwIfAborted();
    // A shell leads a process group, so that its children end with it as they do in a container.
    const detached = isShell(this.container);
    const child = spawn(file, args, { env, cwd, detached });
    const kill = (signal: NodeJS.Signals): void => {
      try {
        if (detached && child.pid) process.kill(-child.pid, signal);
        else child.kill(signal);
      } catch {} // The group is already empty.
    };
    child.on("exit", () => kill("SIGKILL"));
    child.stdin.on("error", () => {});
    if (!this.container.stdin) child.stdin.end();
    this.process = child;
    if (isShell(this.container)) this.log = "";
    let tail = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk: Buffer) => {
        tail = (tail + chunk).slice(-2048);
        if (this.log !== undefined) this.log += chunk;
        appendFileSync(join(this.machine.folder, "logs", `${namespace}_${name}.log`), chunk);
      });
    }
    const terminate = (): void => {
      kill("SIGTERM");
      setTimeout(() => exited.signal.aborted || kill("SIGKILL"), GRACE_MS).unref();
    };
    stop.addEventListener("abort", terminate, { signal: exited.signal });

    this.update({ state: { running: { startedAt: new Date() } } });
    void this.probeReadiness(target, exited.signal);
    const [code] = await once(child, "close").finally(() => exited.abort());
    const showsLog = code !== 0 && this.container.terminationMessagePolicy === "FallbackToLogsOnError";
    return { exitCode: code ?? 137, reason: code === 0 ? "Completed" : "Error", message: showsLog ? tail : undefined };
  }

  /** The container is Ready once its probe passes, until that has failed as often and for as long as a kubelet allows. */
  private async probeReadiness(target: ProbeTarget, exited: AbortSignal): Promise<void> {
    const { readinessProbe: probe } = this.container;
    this.update({ started: true, ready: !probe });
    if (!probe || this.pod.metadata?.annotations?.[READINESS] === "fail") return;
    const { failureThreshold = 3, periodSeconds = 10 } = probe;
    let passing = false;
    let failures = 0;
    let forgivenUntil = 0;
    while (!exited.aborted) {
      const failure = await runProbe(this.forRelease(probe), target);
      if (exited.aborted) return;
      failures = failure ? failures + 1 : 0;
      // Probing more often must not make a short stall, such as an election, count as an outage.
      if (failures === 1) forgivenUntil = Date.now() + (failureThreshold - 1) * periodSeconds * 1000;
      const ready: boolean = !failure || (passing && (failures < failureThreshold || Date.now() < forgivenUntil));
      if (ready !== passing) this.update({ ready });
      if (!ready && (passing || failures === 25)) this.warn("Unhealthy", `Readiness probe failed: ${failure}`);
      passing = ready;
      // An exec probe starts a process, which costs far more than a request.
      await pause((passing ? PASSING_PROBE_MS : FAILING_PROBE_MS) * (probe.exec ? 3 : 1), exited);
    }
  }

  /** An older etcd may stand in for the image, and has no /readyz. */
  private forRelease(probe: Probe): Probe {
    const lacksIt = probe.httpGet?.path === "/readyz" && this.machine.images.releaseFor(this.container).minor < 5;
    return lacksIt && probe.httpGet
      ? { ...probe, httpGet: { ...probe.httpGet, path: "/health?exclude=NOSPACE" } }
      : probe;
  }

  private wait(reason: string, eventReason: string, message: string): void {
    this.update({ ready: false, started: false, state: { waiting: { reason, message } } });
    this.warn(eventReason, message);
  }

  private warn(reason: string, message: string): void {
    this.machine.cluster.warn("Pod", this.pod, reason, message).catch(console.error);
  }

  private update(change: Partial<ContainerStatus>): void {
    this.status = { ...this.status, ...change };
    this.onChange();
  }
}

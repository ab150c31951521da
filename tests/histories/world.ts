// Where a history runs: a cluster, a stack, and a way to kill the provider.
import type { Request, Transport } from "../../provider/kube/transport";
import type { Platform } from "../../provider/pulumi/host/session";
import type { Runner, RunOptions } from "../support/description";
import type { Driver, DriverRunOptions } from "../support/driver";
import { asRequest } from "../support/pod-request";
import type { Disks } from "./disks";
import { driftGate } from "./drift-gate";
import type { Kill } from "./moves";
import type { Safeguards } from "./safeguards";

/** The client of everybody but the provider. */
export interface Client {
  create(kind: any, object: any): Promise<any>;
  patch(kind: any, name: string, patch: object, namespace?: string): Promise<any>;
  patchStatus(kind: any, object: any, status: object): Promise<any>;
  delete(kind: any, name: string, namespace?: string): Promise<void>;
}

export interface World {
  /** The name of its namespace, and the start of the name of everything that it holds. */
  id: string;
  kube: Client;
  stack: Runner & { state(resource: string): { id: string } | undefined; stateText(): string };
  /** Exports the state, and gives a function that imports it again. */
  exportState(): Promise<() => Promise<void>>;
  /** The exit code of the drift check. The engine's world has none. */
  driftGate?(options: RunOptions): Promise<number>;
  /** A stack of the same name in another backend. */
  namesake(): Runner;
  /** For an operation that is expected to time out, and for one that is not. */
  timeouts: { short: string; long: string };
  /** Its objects, once the controllers have come to rest. */
  settle(): Promise<any[]>;
  /** Its objects as they are now. */
  objects(): Promise<any[]>;
  /** Runs a command on `stack` with the options that let `tripwire` see its writes. */
  run<T>(tripwire: Tripwire, command: (options: RunOptions) => Promise<T>): Promise<T>;
  onPod(listener: (pod: any, isGone: boolean) => void): void;
  close(): Promise<void>;
  /** Only the model has these. */
  setAlarm?(isOn: boolean): void;
  etcds?: {
    /** Which etcd's data is on each of these claims that a voter uses. */
    on(claims: any[]): object[];
    takeLostQuorums(): string[];
    removeMember(pod: any): boolean;
  };
  safeguards?: Safeguards;
  disks?: Disks;
  addBelongings?(): Promise<void>;
  wrongCluster?: RunOptions["env"];
}

/** Counts the writes of one command, and kills the provider at one of them. */
export class Tripwire {
  readonly writes: string[] = [];
  hasStruck = false;
  private strike: (error: Error) => void = () => {};
  readonly killed = new Promise<never>((_, reject) => {
    this.strike = reject;
  });

  constructor(private readonly kill?: Kill) {
    this.killed.catch(() => {});
  }

  /** Whether the request goes through, or else whether the server gets it before the provider dies. */
  verdict(method: string, path: string, isWrite: boolean) {
    if (this.hasStruck) return "hold";
    if (!isWrite || path.includes("accessreviews")) return "forward";
    this.writes.push(`${method} ${path.split("?")[0].split("/").slice(-2).join("/")}`);
    if (this.writes.length - 1 !== this.kill?.write) return "forward";
    this.hasStruck = true;
    return this.kill.lands ? "hold-after" : "hold";
  }

  fire() {
    this.strike(new Error("The provider was killed."));
  }
}

const MAX_REQUESTS = 20_000;

/** A platform for a `Driver`, and the `run` of its world. A killed provider waits forever for its next answer. */
export function interruptible({ clock, connect }: Platform): { platform: Platform; run: World["run"] } {
  let current = new Tripwire();
  const guard = (transport: Transport, tripwire: Tripwire): Transport => {
    let requests = 0;
    const pass = async <T>({ method, path, body }: Request, deliver: () => Promise<T>): Promise<T> => {
      if (++requests > MAX_REQUESTS) throw new Error("The provider is in an endless loop.");
      const isWrite = method !== "GET" && !path.includes("dryRun") && !(body as any)?.dryRun;
      const verdict = tripwire.verdict(method, path, isWrite);
      if (verdict === "forward") return deliver();
      if (verdict === "hold-after") await deliver().catch(() => {});
      tripwire.fire();
      return new Promise(() => {});
    };
    const send: Transport["send"] = (request, ...rest) => pass(request, () => transport.send(request, ...rest));
    const postToPod: Transport["postToPod"] = (request) => pass(asRequest(request), () => transport.postToPod(request));
    const { address, fingerprint, fingerprints, route, namespace, isInline, requestTimeoutMs } = transport;
    const login: Transport["login"] = (refused) => transport.login(refused);
    return { address, fingerprint, fingerprints, route, namespace, isInline, requestTimeoutMs, login, send, postToPod };
  };
  return {
    platform: { clock, connect: async (choice, env) => guard(await connect(choice, env), current) },
    run(tripwire, command) {
      current = tripwire;
      const options: DriverRunOptions = { killed: tripwire.killed };
      return command(options);
    },
  };
}

/** The parts of a world that come with a `Driver`. */
export function driven(stack: Driver): Pick<World, "stack" | "exportState" | "driftGate"> {
  return {
    stack,
    driftGate: (options) => driftGate(stack, options),
    async exportState() {
      const exported = JSON.stringify(stack.entries);
      return async () => {
        stack.entries = JSON.parse(exported);
      };
    },
  };
}

/** The kinds whose objects a history looks at. */
export const KINDS = [
  "StorageClass",
  "StatefulSet",
  "EtcdLockserver",
  "EtcdCluster",
  "Pod",
  "PersistentVolumeClaim",
  "Service",
  "PodDisruptionBudget",
  "ConfigMap",
  "NetworkPolicy",
] as const;

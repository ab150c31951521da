// What one history has in its world: a namespace, a stack, and a view of its objects.
// These occur only in the model: the NOSPACE alarm, a removed member, five members, a second cluster, a default class,
// `volumeAttributesClassName`, `tls`, `backup` and `restoreFrom`. So do the histories of VolumeAttributesClass and
// VolumeSnapshotClass, which never put a class to use. The real engine runs no drift check here, because
// tests/engine/drift.test.ts has that. Under that engine a kill is a real SIGKILL, while a proxy holds the request.
import type { Runner, RunOptions } from "../support/description";
import type { DriverRunOptions } from "../support/driver";
import type { World } from "../support/world";
import type { Disks } from "./disks";
import { driftGate } from "./drift-gate";
import type { Safeguards } from "./safeguards";
import type { Writes } from "./writes";

export interface Venue {
  world: World;
  /** The name of its namespace, and the start of the name of everything that it holds. */
  id: string;
  stack: Runner & { state(resource: string): { id: string } | undefined; stateText(): string };
  /** Exports the state, and gives a function that imports it again. */
  exportState(): Promise<() => Promise<void>>;
  /** The exit code of the drift check. A stack of the real engine has none. */
  driftGate?(options: RunOptions): Promise<number>;
  /** A stack of the same name in another backend. */
  namesake(): Runner;
  /** For an operation that is expected to time out, and for one that is not. */
  timeouts: { short: string; long: string };
  /** Its objects, once the controllers have come to rest. */
  settle(): Promise<any[]>;
  /** Its objects as they are now. */
  objects(): Promise<any[]>;
  /** Runs a command on `stack` with the options that let `writes` see its requests. */
  run<T>(writes: Writes, command: (options: DriverRunOptions) => Promise<T>): Promise<T>;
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

export type StackParts = "stack" | "namesake" | "run" | "exportState" | "driftGate";

/** The parts of a venue that come with a `Driver`. */
export function driven(world: World, project: string): Pick<Venue, StackParts> {
  const stack = world.stack({ project });
  return {
    stack,
    namesake: () => world.stack({ project }, { PULUMI_BACKEND_URL: "file:///namesake" }),
    run: (writes, command) => command({ tripwire: writes.tripwire() }),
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

// A cluster for the fault matrix and the histories. They are written once, against this, for the real API server and
// for the model.
import type { Kube } from "../../dev/kube";
import type { ProxiedRequest, Verdict } from "../../dev/proxy";
import type { Transport } from "../../provider/kube/transport";
import type { Clock } from "../../provider/util/clock";
import type { Driver, DriverOptions } from "./driver";
import type { OperatorOptions, OperatorSite } from "./operators";

export type Seen = Pick<ProxiedRequest, "method" | "path" | "body" | "isWrite">;
export type Judge = (request: Seen) => Promise<Verdict>;

/** A way to the cluster on which faults strike. Nothing that a fault causes takes real time on its clock. */
export interface Line {
  transport: Transport;
  clock: Clock;
  /** Resolves once no request is on its way any more. */
  close(): Promise<void>;
}

export interface Keys {
  put(key: string, value: string): Promise<unknown>;
  /** Empty for a key that is not there. */
  get(key: string): Promise<string>;
}

/** Another stack, or only the name of a project. */
export type Origin = Pick<DriverOptions, "project" | "entries" | "platform">;

export interface World {
  /** The client of everybody but the provider. */
  kube: Kube;
  /** Gives the controllers time until `check` stops throwing. */
  eventually<T>(check: () => T | Promise<T>, timeoutMs?: number): Promise<T>;
  /** A stack that meets no fault. It is empty, or has a copy of another one's state. */
  stack(from?: Origin, env?: DriverOptions["env"]): Driver;
  /** A namespace and a class, with the operators that are asked for. */
  startOperators(options: OperatorOptions): Promise<OperatorSite>;
  /** The data of the etcd that these pods run. */
  keysOf(pods: any[]): Promise<Keys>;
  openLine(judge: Judge): Promise<Line>;
}

/** For `.catch()`, in either world. */
export function ifAbsent(error: any): undefined {
  if (error.status !== 404) throw error;
}

import type { ClusterChoice } from "../../core/cluster-choice";
import type { ResourceType, Values } from "../../core/field";
import { Connection } from "../../kube/connection";
import type { Transport } from "../../kube/transport";
import type { Log } from "../../operation";
import { type Clock, systemClock } from "../../util/clock";
import type { JsonObject } from "../../util/json";
import { redact } from "../../util/redact";
import type { State } from "./state";

export interface Message {
  urn: string;
  severity: "warning" | "info" | "progress";
  text: string;
}

export type Sink = (message: Message) => Promise<void>;

/** What the provider takes from the world outside, which a test can replace with a model. */
export interface Platform {
  clock: Clock;
  connect(choice: ClusterChoice, env: NodeJS.ProcessEnv): Promise<Transport>;
}

/** What `check` found, for the later calls on the same resource. */
export interface Checked {
  type: ResourceType;
  clusterKey: string;
  values: Values;
  inputs: JsonObject;
  /** The engine's own comparison of old and new inputs will find a difference. */
  inputsDiffer: boolean;
  keepsData: boolean;
  /** Set by `diff`. A create that follows it is the first half of a replace. */
  replaces?: State;
}

export function clusterKey(values: Values): string {
  return JSON.stringify(values.cluster ?? {});
}

/** The memory of one provider process, which serves all resources of one preview or update. */
export class Session {
  /** By URN. */
  readonly checked = new Map<string, Checked>();
  private readonly memos = new Map<string, unknown>();
  private readonly said = new Set<string>();
  private readonly secrets = new Map<string, string[]>();
  private sending: Promise<void> = Promise.resolve();

  constructor(
    readonly env: NodeJS.ProcessEnv,
    private readonly sink: Sink,
    readonly platform: Platform = { clock: systemClock, connect: Connection.open },
  ) {}

  memo<T>(key: string, make: () => T): T {
    if (!this.memos.has(key)) this.memos.set(key, make());
    return this.memos.get(key) as T;
  }

  connect(values: Values): Promise<Transport> {
    const choice = (values.cluster ?? {}) as ClusterChoice;
    return this.memo(`connection ${clusterKey(values)}`, () => this.platform.connect(choice, this.env));
  }

  /** Keeps text out of a resource's messages for the rest of the run. */
  hide(urn: string, texts: readonly string[]): void {
    if (texts.length > 0) this.secrets.set(urn, [...new Set([...(this.secrets.get(urn) ?? []), ...texts])]);
  }

  redact(urn: string, text: string): string {
    return redact(text, this.secrets.get(urn) ?? []);
  }

  logFor(urn: string): Log {
    const send = (severity: Message["severity"], text: string): void => {
      this.sending = this.sending.then(() => this.sink({ urn, severity, text: this.redact(urn, text) }));
    };
    const once = (severity: Message["severity"], text: string): void => {
      if (!this.said.has(urn + text)) send(severity, text);
      this.said.add(urn + text);
    };
    let status = "";
    return {
      warn: (text) => once("warning", text),
      info: (text) => once("info", text),
      progress: (text) => {
        if (text !== status) send("progress", text);
        status = text;
      },
    };
  }

  /** Messages that are still on their way when a call returns may never be shown. */
  flush(): Promise<void> {
    return this.sending;
  }
}

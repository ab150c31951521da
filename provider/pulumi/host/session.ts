import type { ClusterChoice } from "../../core/cluster-choice";
import type { ResourceType } from "../../core/field";
import { Connection } from "../../kube/connection";
import type { Transport } from "../../kube/transport";
import { type Clock, systemClock } from "../../util/clock";
import { redact } from "../../util/redact";
import type { SentContext } from "../context";
import { findBackend } from "./backend";
import type { Inputs, State } from "./state";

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

export interface Log {
  warn(message: string): void;
  info(message: string): void;
  /** A status line, shown when it differs from the last. */
  progress(message: string): void;
}

/** What `check` has seen of a resource that the program declares, for the later calls of the same run. */
export interface Declared extends Inputs {
  type: ResourceType;
  sent: SentContext;
  /** The program itself gives the namespace, and does not leave it to a default. */
  namesNamespace: boolean;
  /** Whether the old inputs had `retainOnDelete`. The outputs can be older than they are. */
  wasRetained?: boolean;
  /** The engine's own comparison of old and new inputs will find a difference. */
  inputsDiffer: boolean;
  /** Set by `diff`. A create that follows it is the first half of a planned replace. */
  old?: State;
  /** The engine has a create to do for it, which has not succeeded yet. */
  awaitsCreate?: boolean;
  /** Its create or update has begun in this run, and has not succeeded. */
  isUnfinished?: boolean;
}

function choiceOf({ values, context }: Inputs): ClusterChoice {
  return { ...(values.cluster as ClusterChoice | undefined), cluster: context.kubeCluster };
}

export function clusterKey(inputs: Inputs): string {
  return JSON.stringify(choiceOf(inputs));
}

/**
 * The memory of one provider process, which serves all resources of one preview or update. It saves requests and
 * can hold a delete back. Nothing is ever deleted because of what it holds.
 */
export class Session {
  /** By URN. */
  readonly declared = new Map<string, Declared>();
  private readonly memos = new Map<string, unknown>();
  private readonly logged = new Set<string>();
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

  connect(inputs: Inputs): Promise<Transport> {
    return this.memo(`connection ${clusterKey(inputs)}`, () => this.platform.connect(choiceOf(inputs), this.env));
  }

  backend(): Promise<string | undefined> {
    return this.memo("backend", () => findBackend(this.env));
  }

  /** Keeps text out of a resource's messages for the rest of the run. */
  hide(urn: string, texts: readonly string[]): void {
    if (texts.length > 0) this.secrets.set(urn, [...new Set([...(this.secrets.get(urn) ?? []), ...texts])]);
  }

  redact(urn: string, text: string): string {
    return redact(text, this.secrets.get(urn) ?? [], 1);
  }

  logFor(urn: string): Log {
    const send = (severity: Message["severity"], text: string): void => {
      this.sending = this.sending.then(() => this.sink({ urn, severity, text: this.redact(urn, text) }));
    };
    const once = (severity: Message["severity"], text: string): void => {
      if (!this.logged.has(urn + text)) send(severity, text);
      this.logged.add(urn + text);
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

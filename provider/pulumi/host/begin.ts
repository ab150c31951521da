import { objectName } from "../../core/common-fields";
import { declaredKeys } from "../../core/document";
import type { Values } from "../../core/field";
import { keepIgnored } from "../../core/ignore";
import { freeFormText } from "../../core/normalise";
import type { Claimant } from "../../core/ownership";
import { Api, labelOf } from "../../kube/api";
import type { Kind, Operation } from "../../operation";
import { clusterKey, type Session } from "./session";
import { type Context, ownerOf, type Stored } from "./state";

const DEFAULT_TIMEOUT_SECONDS = 600;

export interface Step {
  intent: Operation["intent"];
  values: Values;
  context: Context;
  token: string;
  /** What state holds for the same object. */
  previous?: { values: Values; stored: Partial<Stored> };
  timeoutSeconds?: number;
  preview?: boolean;
  secured?(uid: string): void;
}

/** Connects, and gathers what a resource needs for one step. */
export async function begin({ table }: Kind, session: Session, step: Step): Promise<Operation> {
  const { values, context, previous } = step;
  const connection = await session.connect(values);
  const target = objectName(values);
  const label = labelOf({ kind: table.type }, target);
  const log = session.logFor(context.urn);
  const deadline = Date.now() + 1000 * (step.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS);
  const hidden = [values, previous?.values ?? {}]
    .flatMap((source) => freeFormText(table, source))
    .filter((text) => text !== target.name && text !== target.namespace);
  const onWarning = (text: string): void => log.warn(`The API server warns about ${label}: ${text}`);
  const cluster = clusterKey(values);
  return {
    table,
    label,
    target,
    intent: step.intent,
    values,
    previous: previous?.values,
    keys: declaredKeys(table, values, previous && declaredKeys(table, previous.values, previous.stored.declared)),
    storedClaims: previous?.stored.claims,
    claimant: {
      ...ownerOf(context),
      token: step.token,
      stored: previous?.stored,
      adopt: values.adopt as Claimant["adopt"],
    },
    retainOnDelete: context.retainOnDelete ?? false,
    preview: step.preview ?? false,
    deadline,
    api: new Api(connection, { deadline, clock: session.platform.clock, hidden, onWarning }),
    log,
    plannedClasses: () =>
      [...session.checked.values()]
        .filter((checked) => checked.type === "StorageClass" && checked.clusterKey === cluster)
        .map((checked) => checked.values),
    shared: (key, make) => session.memo(`${key} ${cluster}`, make),
    secured: step.secured ?? (() => undefined),
  };
}

/** The operation, wanting whatever is live at the `ignoreChanges` paths. */
export async function withIgnoredKept(kind: Kind, operation: Operation, context: Context): Promise<Operation> {
  const live = context.ignoreChanges?.length ? await kind.observe(operation) : undefined;
  if (!live) return operation;
  return { ...operation, values: keepIgnored(operation.values, live.values, context.ignoreChanges ?? []) };
}

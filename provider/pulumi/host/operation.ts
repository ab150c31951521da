// Turns what the engine sent into a goal, and takes the first look at the cluster.

import { randomUUID } from "node:crypto";
import { changesBetween, movesObject } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import { secretsOn, withRecordedKeys } from "../../core/declaration";
import type { ResourceDefinition } from "../../core/definition";
import { declaredKeys } from "../../core/document";
import type { Goal } from "../../core/goal";
import { keepIgnored } from "../../core/ignore";
import { freeFormText } from "../../core/normalise";
import type { ApiType } from "../../core/objects";
import type { Owner } from "../../core/ownership";
import type { ClusterReader } from "../../core/reader";
import { Api } from "../../kube/api";
import type { Clock } from "../../util/clock";
import { requireSameCluster } from "./same-cluster";
import { secretText } from "./secrets";
import { clusterKey, type Log, type Session } from "./session";
import { type Inputs, resourceLabel, type State } from "./state";

/** Each restart may wait half a minute for DNS, and a change of CA restarts every member three times. */
const DEFAULT_TIMEOUT_SECONDS = 1200;

interface Request extends Inputs {
  intent: Goal["intent"];
  /** A call that only plans writes nothing, so it needs none. */
  token?: string;
  /** What state holds for the resource, under this name or the one before. */
  old?: State;
  timeoutSeconds?: number;
  successor?: Goal["successor"];
}

/** One call from the engine, on one resource. The loop keeps `goal` and `live` up to date. */
export interface Operation {
  definition: ResourceDefinition;
  goal: Goal;
  live: unknown;
  /** The paths of the values that are secrets, or were when they were written. */
  secrets: string[];
  cluster: ClusterReader;
  api: Api;
  log: Log;
  clock: Clock;
  /** In the clock's milliseconds, from `customTimeouts`. */
  deadline: number;
  noteWrite(type: ApiType, name: string): void;
}

export async function begin(definition: ResourceDefinition, session: Session, request: Request): Promise<Operation> {
  const { context, old } = request;
  const operation = await connect(definition, session, request);
  const { cluster, goal } = operation;
  const live = await definition.observe(cluster, goal);
  const objects = definition.objects(live);
  if (old) {
    const former = goal.renamedFrom && (await goalOf(definition, session, storedRequest(old, "refresh")));
    const found = former ? definition.objects(await definition.observe(cluster, former)) : objects;
    await requireSameCluster(operation, old, found);
  }
  operation.live = live;
  operation.goal = withRecordedKeys(definition.resume?.(goal, live) ?? goal, definition.primary(live));
  operation.secrets = [
    ...new Set([...goal.secrets, ...(old?.context.secrets ?? []), ...secretsOn(definition.primary(live))]),
  ];

  const ignored = goal.intent === "refresh" || goal.intent === "delete" ? [] : (context.ignoreChanges ?? []);
  const needsValues = ignored.length > 0 || operation.secrets.length > 0;
  const current = needsValues && objects.length > 0 ? definition.read(operation.goal, live)?.values : undefined;
  if (current) session.hide(context.urn, secretText(definition.table, operation.secrets, [current]));
  if (current && ignored.length > 0) {
    // What is live at an ignored path stays, and so must its secrecy.
    operation.goal = {
      ...operation.goal,
      values: keepIgnored(goal.values, current, ignored),
      secrets: operation.secrets,
    };
    operation.live = await definition.observe(cluster, operation.goal);
  }
  return operation;
}

/** A refresh or a delete, which has only the outputs to go by. */
export function storedRequest(old: State, intent: "refresh" | "delete"): Request {
  const { applied, context } = old;
  return {
    intent,
    values: applied.values,
    context,
    token: applied.token,
    old,
    timeoutSeconds: context.timeouts?.delete,
  };
}

async function goalOf({ table }: ResourceDefinition, session: Session, request: Request): Promise<Goal> {
  const { intent, values, context, token = "plan", old, successor } = request;
  const moves = old && movesObject(changesBetween(table, old.applied.values, values));
  const applied = moves ? undefined : old?.applied;
  const declared = session.declared.get(context.urn);
  const owner: Owner = {
    stack: context.stack,
    backend: await session.backend(),
    resource: context.urn,
    aliases: [...(declared?.sent.aliases ?? []), ...(old ? [old.context.urn] : [])],
    token,
    stored: applied && { token: applied.token, uid: applied.uid },
    adopt: values.adopt as Owner["adopt"],
  };
  return {
    table,
    label: resourceLabel(table, values),
    target: objectName(values, table),
    intent: moves ? "create" : intent,
    values,
    applied,
    renamedFrom: moves ? old.applied : undefined,
    keys: declaredKeys(table, values, declaredKeys(table, applied?.values ?? {}), applied?.declared ?? {}),
    secrets: context.secrets ?? [],
    owner,
    // The engine goes by the option that the old object had when it decides whether to delete that.
    retainOnDelete: (moves ? declared?.wasRetained : context.retainOnDelete) ?? false,
    successor,
    run: randomUUID(),
  };
}

async function connect(definition: ResourceDefinition, session: Session, request: Request): Promise<Operation> {
  const { table } = definition;
  const { clock } = session.platform;
  const goal = await goalOf(definition, session, request);
  const log = session.logFor(request.context.urn);
  const deadline = clock.now() + 1000 * (request.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS);
  const hidden = [goal.values, request.old?.applied.values ?? {}]
    .flatMap((source) => freeFormText(table, source))
    .filter((text) => text !== goal.target.name && text !== goal.target.namespace);
  const onWarning = (text: string): void => log.warn(`The API server warns about ${goal.label}: ${text}`);
  const api = new Api(await session.connect(request), { deadline, clock, hidden, onWarning });

  const key = clusterKey(request);
  const shared = <T>(name: string, make: () => T): T => session.memo(`${name} ${key}`, make);
  const names = (list: string): Set<string> => shared(list, () => new Set());
  const leaves = goal.intent === "delete" ? goal.applied : goal.retainOnDelete ? undefined : goal.renamedFrom;
  if (leaves) names(`leaving ${table.type}`).add(objectName(leaves.values, table).name);
  const cluster: ClusterReader = {
    api,
    now: () => clock.now(),
    shared,
    wasWritten: ({ kind }, name) => names(`written ${kind}`).has(name),
    leaving: (type) => [...names(`leaving ${type}`)],
    foresight: session.declared.get(request.context.urn)?.sent.foresight,
    planned: (type) =>
      [...session.declared.values()]
        .filter((other) => other.type === type && clusterKey(other) === key)
        .map(({ values }) => values),
  };
  const noteWrite = ({ kind }: ApiType, name: string): void => void names(`written ${kind}`).add(name);
  return { definition, goal, live: undefined, secrets: goal.secrets, cluster, api, log, clock, deadline, noteWrite };
}

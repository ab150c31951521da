import type { dynamic } from "@pulumi/pulumi";
import { type Change, changesBetween, describeChange, movesObject, withEffect } from "../../core/changes";
import { idOf, objectName } from "../../core/common-fields";
import { describeFault, Refusal } from "../../core/fault";
import { derivedOutputs, type Values } from "../../core/field";
import { normalise } from "../../core/normalise";
import { stackOn } from "../../core/ownership";
import type { Inspection, Kind } from "../../operation";
import { equal, filterEntries, hasUnknown, type JsonObject } from "../../util/json";
import { quoted } from "../../util/wording";
import { begin, withIgnoredKept } from "./begin";
import { requireSameCluster } from "./same-cluster";
import { clusterKey, type Session } from "./session";
import { type Context, contextOf, inputsOf, ownerOf, readInputs, type SentContext } from "./state";

type Old = ReturnType<typeof readInputs>;

/** Validates, refuses and warns. It asks the cluster only when something has changed. */
export async function check(
  kind: Kind,
  session: Session,
  olds: JsonObject,
  news: JsonObject,
): Promise<dynamic.CheckResult> {
  const { table } = kind;
  const { preview, faults: optionFaults = [], ...sent } = contextOf(news) as SentContext;
  const old = contextOf(olds) && readInputs(table, olds);
  // A replace checks a second time, without the old inputs and without `ignoreChanges`.
  const first = session.checked.get(sent.urn);
  if (first && !old) return { inputs: structuredClone(first.inputs) };

  // `ignoreChanges: ["*"]` copies the derived inputs in too.
  const derived = ["incomplete", ...derivedOutputs(table)];
  const args = filterEntries(news, (key) => !key.startsWith("__") && !derived.includes(key));
  const { values, faults } = normalise(table, args);
  const changes = old ? changesBetween(table, old.values, values) : [];
  const reasons = [
    ...optionFaults,
    ...faults.map(describeFault),
    ...refusedChanges(changes.filter((change) => !faults.some(({ path }) => path === change.field.path))),
    ...duplicated(kind, session, sent.urn, values),
  ];
  const refuse = (lines: string[]): dynamic.CheckResult => failed(lines.map((line) => session.redact(sent.urn, line)));
  if (reasons.length > 0) return refuse(reasons);

  const { stack, resource } = ownerOf(old?.context ?? sent);
  const { cluster, uid, adopts } = old?.context ?? {};
  const firstUrn = resource === sent.urn ? undefined : resource;
  const context: Context = { ...sent, stack, firstUrn, cluster, uid, adopts };
  let inspection: Inspection = {};
  if ((!old || changes.length > 0 || olds.incomplete) && isLocated(values)) {
    try {
      inspection = await inspect(kind, session, { values, context, old, changes, preview });
    } catch (error) {
      if (error instanceof Refusal) return refuse(error.message.split("\n"));
      throw error;
    }
    context.cluster = (await session.connect(values)).fingerprint;
    if (!old || movesObject(changes))
      Object.assign(context, { adopts: inspection.adopts || undefined, uid: undefined });
  }
  const inputs = { ...inputsOf(table, values, context), __provider: news.__provider };
  session.checked.set(sent.urn, {
    type: table.type,
    clusterKey: clusterKey(values),
    values,
    inputs,
    inputsDiffer: !equal(olds, inputs),
    keepsData: inspection.keepsData ?? false,
  });
  return { inputs: structuredClone(inputs) };
}

async function inspect(
  kind: Kind,
  session: Session,
  plan: { values: Values; context: Context; old: Old | undefined; changes: Change[]; preview: boolean | undefined },
): Promise<Inspection> {
  const { values, context, old, changes, preview } = plan;
  const kept = old && !movesObject(changes) ? old : undefined;
  const replaces = withEffect(changes, "replace", "discard").length > 0;
  const operation = await begin(kind, session, {
    intent: kept ? (replaces ? "replace" : "update") : "create",
    values,
    context,
    token: "preview",
    previous: kept && { values: kept.values, stored: { uid: kept.context.uid } },
    preview,
  });
  if (old?.context.cluster) {
    await requireSameCluster(kind, operation, {
      cluster: old.context.cluster,
      target: objectName(old.values),
      proves: (object) => object.metadata.uid === old.context.uid || stackOn(object) === context.stack,
    });
  }
  if (old && !kept) await kind.inspectMove(operation, old.values);
  return kind.inspect(await withIgnoredKept(kind, operation, context));
}

/** Whether it is known which object in which cluster is meant. */
function isLocated(values: Values): boolean {
  return !hasUnknown({ cluster: values.cluster, ...objectName(values) });
}

function refusedChanges(changes: readonly Change[]): string[] {
  if (movesObject(changes)) return [];
  return withEffect(changes, "refuse")
    .filter((change) => !change.unknown)
    .map((change) => `${describeChange(change)} cannot be changed. ${change.field.consequence}`);
}

/** Two resources for one object would take it from each other on every update. */
function duplicated({ table }: Kind, session: Session, urn: string, values: Values): string[] {
  const id = idOf(objectName(values));
  if (!isLocated(values)) return [];
  const holder = session.memo(`holder ${table.type} ${id} ${clusterKey(values)}`, () => urn);
  if (holder === urn) return [];
  return [`metadata.name: ${table.type} ${quoted(id)} is also declared by ${holder}. Give each resource its own name.`];
}

/** Given a property, the engine prints its value, secret or not. So the path goes into the reason. */
function failed(reasons: readonly string[]): dynamic.CheckResult {
  return { failures: reasons.map((reason) => ({ property: "", reason })) };
}

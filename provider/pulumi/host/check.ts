import type { dynamic } from "@pulumi/pulumi";
import { consentsAt } from "../../core/consent";
import type { ResourceDefinition } from "../../core/definition";
import { describeFault, Refusal, refuseAll } from "../../core/fault";
import { derivedOutputs, type FieldTable, nameHolderOf } from "../../core/field";
import { normalise } from "../../core/normalise";
import { ownershipOf } from "../../core/ownership";
import { equal, filterEntries, hasUnknown, type JsonObject, UNKNOWN } from "../../util/json";
import { getAt } from "../../util/path";
import type { SentContext } from "../context";
import { deferringRefusal } from "./deferred-refusal";
import { withKeptFields } from "./kept-fields";
import { isLocated, locate } from "./location";
import { begin } from "./operation";
import { reviewAhead } from "./review";
import { withSecretsMarked } from "./secrets";
import { clusterKey, type Declared, type Session } from "./session";
import { contextOf, type Inputs, inputsOf, readInputs, resourceLabel, storedPart } from "./state";

/**
 * Validates the arguments and gives their canonical form. It sees no outputs, so it plans only a create. For a
 * resource that is in state, `diff` plans.
 */
export async function check(
  definition: ResourceDefinition,
  session: Session,
  olds: JsonObject,
  news: JsonObject,
): Promise<dynamic.CheckResult> {
  const sent = contextOf(news) as SentContext;
  const old = contextOf(olds) && readInputs(definition.table, olds);
  try {
    // A replace checks a second time, without the old inputs and without `ignoreChanges`.
    const declared = (!old && session.declared.get(sent.urn)) || (await declare(definition, session, news, old));
    if (!old) await deferringRefusal(session, declared, () => planCreate(definition, session, declared));
    const inputs = { ...checkedInputs(definition, declared), __provider: news.__provider };
    declared.inputsDiffer = !equal(olds, inputs);
    return { inputs: withSecretsMarked(definition.table, inputs, declared.context.secrets) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Given a property, the engine prints its value, secret or not. So the path goes into the reason.
    const reasons = session.redact(sent.urn, error.message).split("\n");
    return { failures: reasons.map((reason) => ({ property: "", reason })) };
  }
}

async function declare(
  definition: ResourceDefinition,
  session: Session,
  news: JsonObject,
  old: Inputs | undefined,
): Promise<Declared> {
  const { table } = definition;
  const sent = contextOf(news) as SentContext;
  const log = session.logFor(sent.urn);
  // `ignoreChanges: ["*"]` copies the derived inputs in too.
  const derived = ["incomplete", ...derivedOutputs(table)];
  const args = filterEntries(news, (key) => !key.startsWith("__") && !derived.includes(key));
  const { values, faults } = normalise(table, args);
  refuseAll([...(sent.faults ?? []), ...faults.map(describeFault)]);
  if (sent.replaceWith && consentsAt(table.retention?.data, values)) {
    log.warn(
      'With replaceWith, Pulumi may delete this resource as part of a replace. So a delete keeps its claims, in spite of volumeRetention: "Delete".',
    );
  }

  const context = { ...storedPart(sent), adopts: old?.context.adopts };
  const placed = await locate(definition, session, { values, context, args, sent, old });
  const located = await withKeptFields(definition, session, { ...placed, args, old });
  if (isLocated(definition, located)) requireSoleDeclaration(table, session, located);
  const namesNamespace = Boolean(getAt(args, `${nameHolderOf(table)}.namespace`));
  const wasRetained = old?.context.retainOnDelete;
  const declared: Declared = { ...located, type: table.type, sent, namesNamespace, wasRetained, inputsDiffer: true };
  session.declared.set(sent.urn, declared);
  return declared;
}

/** Two resources for one object would take it from each other on every update. */
function requireSoleDeclaration(table: FieldTable, session: Session, inputs: Inputs): void {
  const label = resourceLabel(table, inputs.values);
  const holder = session.memo(`holder ${label} ${clusterKey(inputs)}`, () => inputs.context.urn);
  if (holder === inputs.context.urn) return;
  const [path, fix] = table.nameOf ? ["", "Keep one of them"] : [".name", "Give each resource its own name"];
  throw new Refusal(`${nameHolderOf(table)}${path}: ${label} is also declared by ${holder}. ${fix}.`);
}

/** A create that no `diff` has planned is a new resource, or a replace that a flag or a trigger has forced. */
async function planCreate(definition: ResourceDefinition, session: Session, declared: Declared): Promise<void> {
  const { table } = definition;
  const { old, sent, values, context } = declared;
  declared.awaitsCreate = true;
  const keepsName = old && resourceLabel(table, old.applied.values) === resourceLabel(table, values);
  if (keepsName && sent.deletesFirst) throw deletesFirst(table, declared);
  if (!isLocated(definition, declared)) return;
  // For a new name, `diff` has looked already.
  if (old && !keepsName && sent.imports && !context.adopts) throw nothingToImport(table, declared);
  if (old) return;

  const operation = await begin(definition, session, { values, context, intent: "create" });
  const primary = definition.primary(operation.live);
  if (sent.imports && !primary) throw nothingToImport(table, declared);
  const isForced = primary && ownershipOf(primary, operation.goal.owner) === "unrecorded";
  if (isForced && sent.deletesFirst) throw deletesFirst(table, declared);
  context.adopts = (await reviewAhead(operation, sent.preview ?? false)).adopts || undefined;
}

function nothingToImport(table: FieldTable, { values }: Declared): Refusal {
  return new Refusal(
    `${resourceLabel(table, values)} cannot be imported, because it does not exist. Correct the import option, or remove it to create the resource.`,
  );
}

function deletesFirst(table: FieldTable, { values, sent }: Declared): Refusal {
  return new Refusal(
    `${resourceLabel(table, values)} cannot be replaced, because Pulumi would first delete it and what depends on it. ${sent.deletesFirst}`,
  );
}

/** `up --plan` demands the inputs of the preview. So what follows from unknown arguments has to be unknown too. */
function checkedInputs(definition: ResourceDefinition, declared: Declared): JsonObject {
  const { values, context, awaitsCreate } = declared;
  const inputs = inputsOf(definition.table, values, context);
  const stored = inputs.__context as JsonObject;
  if (awaitsCreate && !isLocated(definition, declared)) stored.adopts = UNKNOWN;
  if (hasUnknown(values)) stored.secrets = UNKNOWN;
  return inputs;
}

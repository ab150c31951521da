// A refresh gets the outputs in state and nothing else.

import type { dynamic } from "@pulumi/pulumi";
import { changesBetween } from "../../core/changes";
import { idOf } from "../../core/common-fields";
import type { ResourceDefinition } from "../../core/definition";
import { isSent } from "../../core/field";
import type { Observation } from "../../core/goal";
import { tokenOn } from "../../core/ownership";
import { driftNotice, GONE } from "./drift-notice";
import { begin, type Operation, storedRequest } from "./operation";
import { identify, unlessForgotten } from "./same-cluster";
import { holdsSecret, withSecretsMarked } from "./secrets";
import type { Session } from "./session";
import { inputsOf, outputsOf, type State } from "./state";

export async function refresh(
  definition: ResourceDefinition,
  session: Session,
  old: State,
): Promise<dynamic.ReadResult> {
  const { table } = definition;
  const refreshed = await unlessForgotten(definition, session, old, async () => {
    const operation = await begin(definition, session, storedRequest(old, "refresh"));
    const { goal, live, log } = operation;
    const observed = definition.read(goal, live);
    const causes = observed
      ? [observed.incomplete ?? [], observed.overdue ?? [], changedSecrets(operation, observed)].flat()
      : [GONE];
    if (causes.length > 0) log.info(driftNotice(goal.label, causes));
    if (!observed) return undefined;
    for (const warning of observed.warnings ?? []) log.warn(warning);
    for (const note of observed.notes ?? []) log.info(note);
    const secrets = [...new Set([...operation.secrets, ...unaccountedFor(operation, observed)])];
    const context = { ...old.context, secrets };
    const record = {
      ...(await identify(operation, old.identity)),
      token: old.applied.token,
      declared: goal.keys,
      pendingDeletes: old.pendingDeletes,
    };
    return {
      id: idOf(goal.target),
      props: outputsOf(table, observed, context, record),
      inputs: withSecretsMarked(table, inputsOf(table, observed.values, context, observed.incomplete), secrets),
    };
  });
  return refreshed ?? { id: "" };
}

/** In a preview's JSON a secret looks the same before and after the refresh. */
function changedSecrets({ definition, goal, secrets }: Operation, observed: Observation): string[] {
  const changes = changesBetween(definition.table, goal.values, observed.values);
  const changed = changes.filter(({ field, path }) => isSent(field) && holdsSecret(secrets, path));
  return [...new Set(changed.map(({ field }) => `a secret value in ${field.path} has changed`))];
}

/**
 * Only an object's marks say which values a killed update has written as secrets. If it has lost them, any free-form
 * value that state does not know may be one.
 */
function unaccountedFor({ definition, goal, live }: Operation, observed: Observation): string[] {
  const { table } = definition;
  const primary = definition.primary(live);
  if (table.namedBy || !primary || tokenOn(primary)) return [];
  const changes = changesBetween(table, goal.values, observed.values);
  return changes.filter(({ field, after }) => field.freeForm && after !== undefined).map(({ path }) => path);
}

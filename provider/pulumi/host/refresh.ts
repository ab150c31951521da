// A refresh gets the outputs in state and nothing else.

import type { dynamic } from "@pulumi/pulumi";
import { idOf } from "../../core/common-fields";
import type { ResourceDefinition } from "../../core/definition";
import { driftNotice, GONE } from "./drift-notice";
import { begin, storedRequest } from "./operation";
import { identify, unlessForgotten } from "./same-cluster";
import { withSecretsMarked } from "./secrets";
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
    const { goal, live, log, secrets } = operation;
    const observed = definition.read(goal, live);
    const causes = observed ? [observed.incomplete ?? [], observed.overdue ?? []].flat() : [GONE];
    if (causes.length > 0) log.info(driftNotice(goal.label, causes));
    if (!observed) return undefined;
    for (const warning of observed.warnings ?? []) log.warn(warning);
    for (const note of observed.notes ?? []) log.info(note);
    const context = { ...old.context, secrets };
    const record = { ...(await identify(operation, old.identity)), token: old.applied.token, declared: goal.keys };
    return {
      id: idOf(goal.target),
      props: outputsOf(table, observed, context, record),
      inputs: withSecretsMarked(table, inputsOf(table, observed.values, context, observed.incomplete), secrets),
    };
  });
  return refreshed ?? { id: "" };
}

// Fields that keep their value when the program leaves them out, so that a new default changes nothing that exists.

import { changesBetween, movesObject } from "../../core/changes";
import type { ResourceDefinition } from "../../core/definition";
import { describeFault, refuseAll } from "../../core/fault";
import { type JsonObject, UNKNOWN } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import { isLocated } from "./location";
import { begin } from "./operation";
import type { Session } from "./session";
import type { Inputs } from "./state";

export async function withKeptFields(
  definition: ResourceDefinition,
  session: Session,
  { args, old, ...inputs }: Inputs & { args: JsonObject; old?: Inputs },
): Promise<Inputs> {
  const { table } = definition;
  const omitted = table.fields.filter(({ kept, path }) => kept && (getAt(args, path) ?? null) === null);
  if (omitted.length === 0) return inputs;
  const values = structuredClone(inputs.values);
  if (old && !movesObject(changesBetween(table, old.values, values))) {
    for (const { path } of omitted) setAt(values, path, getAt(old.values, path));
  } else if (isLocated(definition, inputs)) {
    const { live } = await begin(definition, session, { ...inputs, intent: "create" });
    for (const { path, kept } of omitted) setAt(values, path, kept?.initial(definition.objects(live), values));
  } else {
    for (const { path } of omitted) setAt(values, path, UNKNOWN);
  }
  const ambiguous = omitted.flatMap(({ path, kept }) => {
    const message = kept?.whyNot(getAt(values, path));
    return message ? { path, message } : [];
  });
  refuseAll([...ambiguous, ...(table.crossCheck?.(values) ?? [])].map(describeFault));
  return { ...inputs, values };
}

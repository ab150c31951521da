// A delete gets the outputs in state, and what this run has seen of the program.

import { idOf, objectName } from "../../core/common-fields";
import { consentsAt, consentsToAny, withdrawnAt } from "../../core/consent";
import type { ResourceDefinition } from "../../core/definition";
import { Refusal } from "../../core/fault";
import type { FieldTable } from "../../core/field";
import { hasUnknown } from "../../util/json";
import { Loop } from "./loop";
import { begin, storedRequest } from "./operation";
import { unlessForgotten } from "./same-cluster";
import { clusterKey, type Declared, type Session } from "./session";
import { resourceLabel, type State } from "./state";

export async function remove(definition: ResourceDefinition, session: Session, stored: State): Promise<void> {
  const { table } = definition;
  const { data, copies } = table.retention ?? {};
  const declared = [...session.declared.values()].filter(({ type }) => type === table.type);
  const { applied } = stored;
  const replacing = declared.find(({ context, sent }) =>
    [context.urn, ...(sent.aliases ?? [])].includes(stored.context.urn),
  );
  const allowed =
    replacing && withholdsConsent(table, replacing, stored) ? withdrawnAt(data, applied.values) : applied.values;
  const old = { ...stored, applied: { ...applied, values: replacing ? withdrawnAt(copies, allowed) : allowed } };
  const id = idOf(objectName(applied.values, table));
  const namesakes = declared.filter(({ values }) => {
    const name = objectName(values, table);
    return idOf(name) === id || hasUnknown({ ...name });
  });
  const heir = namesakes.find(({ awaitsCreate }) => awaitsCreate) ?? namesakes[0];
  // Under --continue-on-error the engine goes on to delete what a failed resource was to replace. A new name in the
  // program looks like any other resource, so no data goes while any of this type is unfinished.
  const mayTakeData = consentsToAny(table, old.applied.values);
  const failed = declared.find((other) => other.isUnfinished && (other === replacing || mayTakeData));
  if (failed && !heir) {
    throw new Refusal(
      `${resourceLabel(table, applied.values)} was not deleted, because ${failed.context.urn} may be its replacement and is not ready. Fix that resource's error, and run again.`,
    );
  }
  const request = storedRequest(old, "delete");
  const successor = heir && {
    urn: heir.context.urn,
    awaitsCreate: heir.awaitsCreate ?? false,
    isInSameCluster: clusterKey(heir) === clusterKey(request),
  };
  await unlessForgotten(definition, session, old, async () => {
    await new Loop(await begin(definition, session, { ...request, successor })).run();
  });
}

/**
 * A forced replace skips `diff`, and with it the guards on a move. So its delete takes the data only if the program
 * still consents, waits for the new etcd, and has itself given the resource another name or namespace.
 */
function withholdsConsent(table: FieldTable, { values, namesNamespace }: Declared, old: State): boolean {
  const [from, to] = [objectName(old.applied.values, table), objectName(values, table)];
  const wasMoved = from.name !== to.name || (namesNamespace && from.namespace !== to.namespace);
  return !consentsAt(table.retention?.data, values) || !wasMoved || values.waitForReady === false;
}

import type { dynamic } from "@pulumi/pulumi";
import { Refusal } from "../../core/fault";
import type { Kind, Operation } from "../../operation";
import type { JsonObject } from "../../util/json";
import { quoted } from "../../util/wording";
import { begin } from "./begin";
import { check } from "./check";
import { diff } from "./diff";
import { unlessForgotten } from "./same-cluster";
import { secretText } from "./secrets";
import type { Session } from "./session";
import { contextOf, inputsOf, outputsOf, readState, type State } from "./state";
import { requireStoredCluster, write } from "./write";

/** Adapts a resource to Pulumi's dynamic provider host. */
export function createProvider(kind: Kind, session: Session): dynamic.ResourceProvider {
  const { table } = kind;

  async function serve<T>(props: JsonObject[], call: () => T | Promise<T>): Promise<T> {
    const urn = contextOf(props.at(-1) ?? {})?.urn ?? "";
    session.hide(urn, secretText(table, props));
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // Besides returning the message, the host prints `${error}: ${error.stack}`.
      throw Object.assign(new Error(session.redact(urn, error.message)), {
        stack: "failed; see the error",
        toString: () => table.type,
      });
    } finally {
      await session.flush();
    }
  }

  function onStored<T>(id: string, state: State, action: (operation: Operation) => Promise<T>): Promise<T | undefined> {
    const { values, context, stored } = state;
    const forget = (): void =>
      session.logFor(context.urn).warn(`Forgot ${table.type} ${quoted(id)} without reaching its cluster.`);
    return unlessForgotten(stored.cluster, session.env, forget, async () => {
      const step = { values, context, token: stored.token, previous: state, timeoutSeconds: context.timeouts?.delete };
      const operation = await begin(kind, session, { ...step, intent: "update" });
      await requireStoredCluster(kind, operation, state);
      return action(operation);
    });
  }

  async function read(id: string, outputs: JsonObject): Promise<dynamic.ReadResult> {
    const state = readState(table, outputs);
    const refreshed = await onStored(id, state, async (operation) => {
      const observed = await (kind.refresh ?? kind.observe)(operation);
      if (!observed) return undefined;
      for (const warning of observed.warnings ?? []) operation.log.warn(warning);
      const cluster = operation.api.connection.fingerprint;
      // `check` needs the UID only for an object that lost its marks. Otherwise it would show as drift.
      const uid = observed.incomplete ? observed.uid : undefined;
      return {
        id,
        props: outputsOf(table, observed, state.context, { ...state.stored, cluster }),
        inputs: inputsOf(table, observed.values, { ...state.context, cluster, uid }, observed.incomplete),
      };
    });
    return refreshed ?? { id: "" };
  }

  return {
    check: (olds: JsonObject, news: JsonObject) => serve([olds, news], () => check(kind, session, olds, news)),
    diff: (_id, olds: JsonObject, news: JsonObject) => serve([olds, news], () => diff(kind, session, olds, news)),
    create: (inputs: JsonObject) => serve([inputs], () => write(kind, session, inputs)),
    update: (_id, olds: JsonObject, news: JsonObject) =>
      serve([olds, news], () => write(kind, session, news, readState(table, olds))),
    read: (id, outputs: JsonObject) => serve([outputs], () => read(id, outputs)),
    delete: (id, outputs: JsonObject) => serve([outputs], () => onStored(id, readState(table, outputs), kind.remove)),
  };
}

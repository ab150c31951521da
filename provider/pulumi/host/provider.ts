import type { dynamic } from "@pulumi/pulumi";
import type { ResourceDefinition } from "../../core/definition";
import { Refusal } from "../../core/fault";
import { type JsonObject, stringsIn } from "../../util/json";
import { getAt } from "../../util/path";
import { check } from "./check";
import { diff } from "./diff";
import { refresh } from "./refresh";
import { remove } from "./remove";
import { secretText } from "./secrets";
import type { Session } from "./session";
import { contextOf, readState } from "./state";
import { write } from "./write";

/** Adapts a resource to Pulumi's dynamic provider host. */
export function createProvider(definition: ResourceDefinition, session: Session): dynamic.ResourceProvider {
  const { table } = definition;

  async function serve<T>(props: JsonObject[], call: () => Promise<T>): Promise<T> {
    const urn = contextOf(props.at(-1) ?? {})?.urn ?? "";
    const secrets = props.flatMap((source) => stringsIn(getAt(source, "__context.secrets")));
    session.hide(urn, secretText(table, secrets, props));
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

  return {
    check: (olds: JsonObject, news: JsonObject) => serve([olds, news], () => check(definition, session, olds, news)),
    diff: (_id, olds: JsonObject, news: JsonObject) => serve([olds, news], () => diff(definition, session, olds, news)),
    create: (inputs: JsonObject) => serve([inputs], () => write(definition, session, inputs)),
    update: (_id, olds: JsonObject, news: JsonObject) =>
      serve([olds, news], () => write(definition, session, news, readState(table, olds))),
    read: (_id, outputs: JsonObject) => serve([outputs], () => refresh(definition, session, readState(table, outputs))),
    delete: (_id, outputs: JsonObject) =>
      serve([outputs], () => remove(definition, session, readState(table, outputs))),
  };
}

// The stub that every release stores in state calls `provider(type)` from here, so that call must work for good.

import type { dynamic } from "@pulumi/pulumi";
import { engineSink } from "./pulumi/host/engine-log";
import { createProvider } from "./pulumi/host/provider";
import { Session } from "./pulumi/host/session";
import { definitionOf } from "./resources";

const session = new Session(process.env, engineSink(process.argv));

/** The dynamic provider for one resource type. Programs do not call this. */
export function provider(type: string): dynamic.ResourceProvider {
  return createProvider(definitionOf(type), session);
}

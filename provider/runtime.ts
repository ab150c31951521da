// The stub that every release stores in state calls `provider(type)` from here, so that call must work for good.

import type { dynamic } from "@pulumi/pulumi";
import { engineAddress, engineSink } from "./pulumi/host/engine-log";
import { createProvider } from "./pulumi/host/provider";
import { Session } from "./pulumi/host/session";
import { definitionOf } from "./resources";

const session = new Session(process.env, engineSink(process.argv));

// A killed engine leaves its plugins running, and this one would go on writing beside the next update. The engine holds
// their standard input open for as long as it lives.
if (engineAddress(process.argv)) process.stdin.on("end", () => process.exit(1)).resume();

/** The dynamic provider for one resource type. Programs do not call this. */
export function provider(type: string): dynamic.ResourceProvider {
  return createProvider(definitionOf(type), session);
}

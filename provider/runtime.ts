// The stub that every release stores in state calls `provider(type)` from here, so that call must work for good.

import { setFlagsFromString } from "node:v8";
import type { dynamic } from "@pulumi/pulumi";
import { engineAddress, engineSink } from "./pulumi/host/engine-log";
import { createProvider } from "./pulumi/host/provider";
import { Session } from "./pulumi/host/session";
import { definitionOf } from "./resources";

const session = new Session(process.env, engineSink(process.argv));

if (engineAddress(process.argv)) {
  // A killed engine leaves its plugins running, and this one would go on writing beside the next update. The engine
  // holds their standard input open for as long as it lives.
  process.stdin.on("end", () => process.exit(1)).resume();
  // The first calls of a refresh all wait for one list. V8 would conclude that what a call allocates lives long, and
  // put all later calls' garbage where it is rarely collected.
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/** The dynamic provider for one resource type. Programs do not call this. */
export function provider(type: string): dynamic.ResourceProvider {
  return createProvider(definitionOf(type), session);
}

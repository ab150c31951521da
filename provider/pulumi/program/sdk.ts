// All that this package uses of the SDK beyond its public types. The package tests run it on the oldest and newest SDK.

import * as pulumi from "@pulumi/pulumi";
import * as state from "@pulumi/pulumi/runtime/state";
import type { Json } from "../../util/json";

interface ResourceInternals {
  __pulumiType: string;
  __parentResource?: pulumi.Resource;
  /** The resource's own aliases, as URNs. */
  __aliases?: pulumi.Input<string>[];
  /** Its own transformations, then those of its parents and the stack. Its children inherit the list. */
  __transformations: pulumi.ResourceTransformation[];
  /** The outputs that the SDK makes for two of this package's inputs. */
  __provider: pulumi.Output<unknown>;
  __absent: pulumi.Output<unknown>;
}

type Struct = Parameters<typeof pulumi.runtime.deserializeProperties>[0];

/** The outputs that the engine has sent, by URN. */
export type Answers = Map<string, Struct | undefined>;

type Respond = (error: unknown, response?: { getUrn(): string; getObject(): Struct | undefined }) => void;

interface Monitor {
  /** As in any gRPC call, the last argument takes the response. */
  registerResource(request: { getType(): string }, ...rest: unknown[]): unknown;
}

/** What an output comes to. */
export interface Settled {
  value: unknown;
  isKnown: boolean;
  isSecret: boolean;
}

type OutputConstructor = new (
  resource: pulumi.Resource,
  value: Promise<unknown>,
  isKnown: Promise<boolean>,
  isSecret: Promise<boolean>,
) => pulumi.Output<unknown>;

interface Store {
  supportsTransforms: boolean;
  /** The server that the engine calls for transforms and hooks. It starts when the first one is registered. */
  callbacks?: ReturnType<typeof pulumi.runtime.getCallbacks>;
}

export function internalsOf(resource: pulumi.Resource): ResourceInternals {
  return resource as unknown as ResourceInternals;
}

/**
 * Gives a transformation to put first in a resource's list, which makes `last` run after all the others. The SDK runs
 * those of the parents and the stack after the resource's own, so `last` has to join the list while that is under way.
 */
export function afterAllTransformations(last: pulumi.ResourceTransformation): pulumi.ResourceTransformation {
  return ({ resource }) => {
    const internals = internalsOf(resource);
    const running = internals.__transformations;
    // The resource's children inherit neither of the two.
    internals.__transformations = running.slice(1);
    running.push(last);
    return undefined;
  };
}

export function store(): Store {
  return (state as unknown as { getStore(): Store }).getStore();
}

export function isMocked(): boolean {
  return "mocks" in (pulumi.runtime.getMonitor() ?? {});
}

const watched = new WeakMap<Monitor, Answers>();

/** Notes the engine's answers for some types, on this run's connection to it. No request or answer is changed. */
export function watchAnswers(typePrefix: string): Answers | undefined {
  const monitor = pulumi.runtime.getMonitor() as Monitor | undefined;
  if (!monitor || watched.has(monitor)) return monitor && watched.get(monitor);
  const answers: Answers = new Map();
  const register = monitor.registerResource.bind(monitor);
  monitor.registerResource = (request, ...rest) => {
    if (!request.getType().startsWith(typePrefix)) return register(request, ...rest);
    const respond = rest.pop() as Respond;
    const note: Respond = (error, response) => {
      if (response) answers.set(response.getUrn(), response.getObject());
      respond(error, response);
    };
    return register(request, ...rest, note);
  };
  watched.set(monitor, answers);
  return answers;
}

/** An output that depends on the resource, like those that the SDK gives it. */
export function outputOf(resource: pulumi.Resource, settled: Promise<Settled>): pulumi.Output<unknown> {
  return new (pulumi.Output as unknown as OutputConstructor)(
    resource,
    settled.then((result) => result.value),
    settled.then((result) => result.isKnown),
    settled.then((result) => result.isSecret),
  );
}

export function isKnown(output: object): Promise<boolean> {
  return (output as { isKnown: Promise<boolean> }).isKnown;
}

/** An input's value, or undefined while it is unknown. Unlike an output, a promise gives the resource no dependency. */
export function awaited<T>(input: pulumi.Input<T>): Promise<pulumi.Unwrap<T> | undefined> {
  return promiseOf(pulumi.output(input));
}

export function urnOfResource(resource: pulumi.Resource): Promise<string | undefined> {
  return promiseOf(resource.urn);
}

function promiseOf<T>(output: object): Promise<T | undefined> {
  return (output as { promise(): Promise<T | undefined> }).promise();
}

/** An input as the provider gets it: secrets in plain text, and a marker for each unknown value. */
export async function asProviderSees(input: unknown): Promise<Json | undefined> {
  const serialised: unknown = await pulumi.runtime.serializeProperty("input", input);
  if (serialised === undefined) return undefined;
  return JSON.parse(JSON.stringify(serialised), (_key, value) => pulumi.runtime.unwrapRpcSecret(value)) as Json;
}

/** Whether any part of an input is secret. */
export function holdsSecret(input: unknown): Promise<boolean> {
  return pulumi.isSecret(pulumi.output(input));
}

// The engine adds a parent's `retainOnDelete` and runs `transforms` after the program has sent the inputs. Only a
// transform gets to see the result, so each one in the program is followed by a step that updates `__context`.

import * as pulumi from "@pulumi/pulumi";
import { equal, toJson } from "../../util/json";
import type { SentContext } from "../context";
import { optionsContext } from "./options";
import { asProviderSees, holdsSecret, store, urnOfResource } from "./sdk";
import { addedSecretPaths, holdsCredentials } from "./secrets";
import { TYPE_PREFIX } from "./stub";
import { aliasUrns } from "./urns";

type Result = pulumi.ResourceTransformResult | undefined;

const followed = new WeakMap<object, Promise<void>>();
const changeNothing: pulumi.ResourceTransform = () => undefined;

/** The resource's `transforms`. One that could inherit `retainOnDelete` gets a transform, in order to find out. */
export function transformsFor(options: pulumi.CustomResourceOptions): pulumi.ResourceTransform[] | undefined {
  const mayInherit = options.parent !== undefined && options.retainOnDelete === undefined;
  if (!store().supportsTransforms || !(mayInherit || options.transforms?.length)) return options.transforms;
  void follow();
  return options.transforms?.length ? options.transforms : [changeNothing];
}

/** Resolves when all transforms are followed. It starts nothing in a program that has none. */
export async function transformsFollowed(): Promise<void> {
  if (store().supportsTransforms && store().callbacks) await follow();
}

function follow(): Promise<void> {
  const wasInUse = store().callbacks !== undefined;
  const server = pulumi.runtime.getCallbacks();
  if (!server) return Promise.resolve();
  const known = followed.get(server);
  if (known) return known;

  const register = server.registerTransform.bind(server);
  server.registerTransform = (transform) => register((args) => runAndFollow(transform, args));
  // It is too late to wrap those that are registered already, but the stack's newest transform runs after them all.
  const ready = wasInUse
    ? server.awaitStackRegistrations().then(() => server.registerStackTransform(changeNothing))
    : Promise.resolve();
  followed.set(server, ready);
  return ready;
}

async function runAndFollow(transform: pulumi.ResourceTransform, args: pulumi.ResourceTransformArgs): Promise<Result> {
  if (!args.type.startsWith(TYPE_PREFIX)) return transform(args);
  // The transform gets copies, since what it changes without returning it does not reach the engine.
  const result = await transform({ ...args, props: { ...args.props }, opts: { ...args.opts } });
  const props = result?.props ?? args.props;
  const options: pulumi.CustomResourceOptions = result?.opts ?? args.opts;
  const corrections = await correctedProps(args, props, options);
  // The SDK drops some options from every result, such as `hideDiffs`, unless the result has no options at all.
  const opts = options.deleteBeforeReplace ? { ...options, deleteBeforeReplace: false } : result?.opts;
  if (!result && !opts && Object.keys(corrections).length === 0) return undefined;
  return { props: { ...props, ...corrections }, opts: opts as pulumi.ResourceOptions };
}

async function correctedProps(
  { type, name, opts: { parent } }: pulumi.ResourceTransformArgs,
  props: pulumi.Inputs,
  options: pulumi.CustomResourceOptions,
): Promise<pulumi.Inputs> {
  const sent = (await asProviderSees(props.__context)) as SentContext | undefined;
  if (!sent) return {};
  const aliases = await aliasUrns(options.aliases, { type, name, parent: parent && (await urnOfResource(parent)) });
  const context = toJson({
    ...sent,
    ...optionsContext(options),
    aliases: union(sent.aliases, aliases),
    secrets: union(sent.secrets, await addedSecretPaths(props, sent.secrets)),
  });
  const isExposed = holdsCredentials(await asProviderSees(props.cluster)) && !(await holdsSecret(props.cluster));
  return {
    ...(!equal(context, toJson(sent)) && { __context: context }),
    ...(isExposed && { cluster: pulumi.secret(props.cluster) }),
  };
}

function union(known: string[] | undefined, added: string[]): string[] | undefined {
  return added.length > 0 ? [...new Set([...(known ?? []), ...added])] : known;
}

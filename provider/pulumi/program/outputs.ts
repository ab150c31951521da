// The SDK formats four stack traces for each key of a resource's inputs, which is most of what a large program costs.
// So an output whose argument is left out gets no key, and is made here from the same answer of the engine.
// It is an ordinary property, because a closure that Pulumi serialises could not capture a getter.

import * as pulumi from "@pulumi/pulumi";
import { filterEntries } from "../../util/json";
import { type Answers, internalsOf, isKnown, outputOf, type Settled, urnOfResource, watchAnswers } from "./sdk";
import { TYPE_PREFIX } from "./stub";

/** Gives the resource an output for each input that is undefined, and returns the inputs for the SDK. */
export function withOwnOutputs(resource: pulumi.Resource, inputs: pulumi.Inputs): pulumi.Inputs {
  const answers = watchAnswers(TYPE_PREFIX);
  if (!answers) return inputs;
  // The SDK makes its own outputs later in the constructor.
  const settle = Promise.resolve().then(() => readAnswer(resource, answers));
  for (const key of Object.keys(inputs)) {
    if (inputs[key] !== undefined || key === "id" || key === "urn") continue;
    const settled = settle.then((read) => read(key));
    Object.assign(resource, { [key]: outputOf(resource, settled) });
  }
  return { ...filterEntries(inputs, (key) => inputs[key] !== undefined), __absent: undefined };
}

/**
 * Releases of the SDK differ in what they make of a failed or skipped resource, so two of its own outputs tell.
 * `__provider` is known if it has used the answer, and `__absent` is what it makes of a key that the answer lacks.
 */
async function readAnswer(resource: pulumi.Resource, answers: Answers): Promise<(key: string) => Settled> {
  const { __provider, __absent } = internalsOf(resource);
  const [urn = "", isUsed, isAbsentKnown] = await Promise.all([
    urnOfResource(resource),
    isKnown(__provider),
    isKnown(__absent),
  ]);
  if (isUsed && !answers.has(urn)) {
    throw new pulumi.RunError(
      `pulumi-kube-storage cannot read the outputs of ${urn} with this release of @pulumi/pulumi. Upgrade pulumi-kube-storage, or go back to an earlier @pulumi/pulumi.`,
    );
  }
  const answer = answers.get(urn);
  answers.delete(urn);
  const outputs = isUsed && answer ? pulumi.runtime.deserializeProperties(answer, !isAbsentKnown) : {};
  return (key) => ({
    value: pulumi.runtime.unwrapRpcSecret(outputs[key]),
    isKnown: Object.hasOwn(outputs, key) || isAbsentKnown,
    isSecret: Boolean(pulumi.runtime.isRpcSecret(outputs[key])),
  });
}

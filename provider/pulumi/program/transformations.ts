import type { ResourceTransformation } from "@pulumi/pulumi";
import { internalsOf } from "./sdk";

/**
 * Gives a transformation to put first in a resource's list, which makes `last` run after all the others. The SDK runs
 * those of the parents and the stack after the resource's own, so `last` has to join the list while that is under way.
 */
export function afterAllTransformations(last: ResourceTransformation): ResourceTransformation {
  return ({ resource }) => {
    const internals = internalsOf(resource);
    const running = internals.__transformations;
    // The resource's children inherit neither of the two.
    internals.__transformations = running.slice(1);
    running.push(last);
    return undefined;
  };
}

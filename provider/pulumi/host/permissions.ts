// A right that is missing halfway would leave the work half done, so all that a plan needs is asked for first.

import { type Finding, type Permission, type Plan, refusal } from "../../core/plan";
import { describePermission } from "../../kube/api";
import type { Operation } from "./operation";

function may(
  { api, cluster }: Operation,
  verb: string,
  { type, subresource }: Permission,
  namespace?: string,
): Promise<boolean> {
  const question = ["may", verb, type.apiVersion, type.plural, subresource, namespace].join();
  return cluster.shared(question, () => api.may(verb, type, { namespace }, subresource));
}

/** One refusal that names all that the credentials lack. */
export async function checkPermissions(operation: Operation, { needs = [] }: Plan): Promise<Finding[]> {
  const { label, target } = operation.goal;
  const lacks = needs.map(async (permission): Promise<string[]> => {
    const { type, subresource, verbs, isClusterWide, alternative = "" } = permission;
    const namespace = isClusterWide ? undefined : target.namespace;
    const answers = await Promise.all(verbs.map((verb) => may(operation, verb, permission, namespace)));
    const lacked = verbs.filter((_verb, i) => !answers[i]);
    return lacked.length > 0
      ? [`  - ${describePermission(lacked, type, namespace, subresource)}. ${alternative}`.trimEnd()]
      : [];
  });
  const lines = (await Promise.all(lacks)).flat();
  return lines.length > 0
    ? [refusal([`${label} needs rights that the credentials lack. Add these to their role:`, ...lines].join("\n"))]
    : [];
}

/** Credentials that may not change the primary object are for previews, and say nothing about those of the update. */
export async function checkPermissionsAhead(operation: Operation, plan: Plan): Promise<Finding[]> {
  const { definition, goal } = operation;
  const patching = { type: definition.primaryType, verbs: ["patch"] };
  const writes = plan.needs?.length && (await may(operation, "patch", patching, goal.target.namespace));
  return writes ? checkPermissions(operation, plan) : [];
}

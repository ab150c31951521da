// A kind of class that a cluster may lack.

import type { ResourceDefinition } from "../core/definition";
import type { KubeObject } from "../core/objects";
import { obstacle } from "../core/plan";
import { isServed } from "./catalog";
import { classDefinition } from "./definition";
import type { ClassKind, LiveClass } from "./kind";

/** Completes a sentence that starts with who needs the API. */
export function needsApi({ apiVersion, plural }: ClassKind["type"], remedy: string): string {
  return `needs ${plural} in the API ${apiVersion}, which the cluster does not serve. ${remedy}`;
}

/** A missing API only warns in a preview, since the same program may install it. */
export function optionalClassDefinition<T extends KubeObject, Surroundings>(
  kind: ClassKind<T, Surroundings>,
  remedy: string,
): ResourceDefinition<LiveClass<T>, Surroundings | undefined> {
  const { type } = kind;
  const definition = classDefinition(kind);
  return {
    ...definition,
    async observeSurroundings(cluster, goal, live) {
      const canGoOn = live.object || goal.intent === "delete" || (await isServed(cluster, type));
      return canGoOn ? definition.observeSurroundings(cluster, goal, live) : undefined;
    },
    plan: (goal, live, surroundings) =>
      surroundings
        ? definition.plan(goal, live, surroundings)
        : { findings: [obstacle(`${goal.label} ${needsApi(type, remedy)}`)] },
  };
}

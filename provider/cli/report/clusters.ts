// Which cluster a change is in, for a stack that has several.

import { type Json, member, UNKNOWN } from "../../util/json";
import { getAt } from "../../util/path";
import { maskCredentials, SECRET } from "../credential";
import type { Step } from "./preview";
import type { History } from "./steps";
import { tableOf } from "./subjects";
import { hiddenPaths } from "./values";

/** A kubeconfig may also be given as text, which holds credentials. */
const FILE_NAME = /^(?:[\w.~-]*\/)*([\w.-]+)$/;

function choiceOf({ oldState, newState }: Step): [cluster: Json | undefined, entry: Json | undefined] {
  const { inputs } = newState ?? oldState ?? {};
  return [inputs?.cluster, getAt(inputs, "__context.kubeCluster")];
}

export function hasSeveralClusters(histories: readonly History[]): boolean {
  const steps = histories.flatMap(({ urn, step, refresh }) => (tableOf(urn) ? (step ?? refresh ?? []) : []));
  return new Set(steps.map((step) => JSON.stringify(choiceOf(step)))).size > 1;
}

/** The context, or else the cluster entry or the kubeconfig's file. Undefined if the program gives none, or hides it. */
export function clusterOf(step: Step): string | undefined {
  if (!tableOf(step.urn) || hiddenPaths(step).some(([key]) => key === "cluster" || key === "*")) return undefined;
  const [cluster, entry] = choiceOf(step);
  const kubeconfig = member(cluster, "kubeconfig");
  const file = typeof kubeconfig === "string" && kubeconfig !== UNKNOWN ? FILE_NAME.exec(kubeconfig)?.[1] : undefined;
  const name = member(cluster, "context") ?? entry ?? file;
  return typeof name === "string" && name !== SECRET && name !== UNKNOWN ? maskCredentials(name) : undefined;
}

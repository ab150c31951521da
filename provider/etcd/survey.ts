import { CLAIMS, type KubeObject, PODS, type Pod } from "../kube/objects";
import type { Operation } from "../operation";
import type { Flavour, Layout, Live } from "./flavour";

export async function survey<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Live<T>> {
  const { api, target } = operation;
  const layout = flavour.layout(operation.values);
  const labelSelector = Object.entries(layout.labels)
    .map((label) => label.join("="))
    .join(",");
  const scope = { namespace: target.namespace, labelSelector };
  // First, or its status could speak of a change that the pods, listed earlier, do not show yet.
  const anchor = await api.get(flavour.anchor, target);
  const [pods, labelled] = await Promise.all([api.list(PODS, scope), api.list(CLAIMS, scope)]);
  const named = <O extends KubeObject>(objects: O[], name: string): O | undefined =>
    objects.find(({ metadata }) => metadata.name === name);
  const members = await Promise.all(
    layout.members.map(async ({ pod, claim }) => ({
      name: pod,
      claimName: claim,
      pod: named(pods, pod),
      // A claim that somebody made beforehand has the name but not the labels.
      claim:
        claim === undefined
          ? undefined
          : (named(labelled, claim) ?? (await api.get(CLAIMS, { ...target, name: claim }))),
    })),
  );
  const isSurplus = (object: KubeObject, role: "pod" | "claim"): boolean => {
    const names = layout.members.map((member) => member[role]);
    const stem = (name = ""): string => name.replace(/\d+$/, "");
    const sameSeries = names[0] === undefined || stem(object.metadata.name) === stem(names[0]);
    return sameSeries && !names.includes(object.metadata.name);
  };
  return {
    anchor,
    members,
    claims: members.flatMap(({ claim }) => claim ?? []),
    surplusClaims: labelled.filter((claim) => isSurplus(claim, "claim")),
    surplusPods: pods.filter((pod) => isSurplus(pod, "pod")),
  };
}

/** The cluster as it is before a create, or after a discard. */
export function nothingLive<T extends KubeObject>(layout: Layout): Live<T> {
  const members = layout.members.map(({ pod, claim }) => ({ name: pod, claimName: claim }));
  return { members, claims: [], surplusClaims: [], surplusPods: [] };
}

export function podsOf(live: Live): Pod[] {
  return live.members.flatMap(({ pod }) => pod ?? []);
}

export function isReady(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export function namesOf(objects: readonly KubeObject[]): string[] {
  return objects.map(({ metadata }) => metadata.name);
}

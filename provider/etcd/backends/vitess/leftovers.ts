// What the operator adds but never takes away.

import { amend } from "../../../kube/amend";
import { budgetsOf } from "../../../kube/budgets";
import { type ApiType, CLAIMS, type KubeObject, SERVICES } from "../../../kube/objects";
import { removeObject } from "../../../kube/remove";
import type { Operation } from "../../../operation";
import { type JsonObject, member } from "../../../util/json";
import { getAt } from "../../../util/path";
import type { Live } from "../../flavour";

interface Child {
  type: ApiType;
  name: string;
  toggle: string;
  annotations?: string;
  live?: KubeObject;
}

async function childrenOf(operation: Operation, anchor: KubeObject): Promise<Child[]> {
  const { api, target } = operation;
  const children: Child[] = [
    {
      type: SERVICES,
      name: `${target.name}-client`,
      toggle: "createClientService",
      annotations: "clientService.annotations",
    },
    {
      type: SERVICES,
      name: `${target.name}-peer`,
      toggle: "createPeerService",
      annotations: "peerService.annotations",
    },
    { type: await budgetsOf(api), name: `etcd-lockserver-${target.name}`, toggle: "createPDB" },
  ];
  return Promise.all(
    children.map(async (child) => {
      const live = await api.get(child.type, { ...target, name: child.name });
      return {
        ...child,
        live: live?.metadata.ownerReferences?.some(({ uid }) => uid === anchor.metadata.uid) ? live : undefined,
      };
    }),
  );
}

/** The patch that removes the keys which the program once declared at `path`. */
function withoutDropped(
  { keys, values }: Operation,
  path: string,
  live: KubeObject,
  map: "labels" | "annotations",
): JsonObject {
  const dropped = (keys[path] ?? []).filter(
    (key) => member(getAt(values, path), key) === undefined && member(live.metadata[map], key) !== undefined,
  );
  return dropped.length > 0 ? { metadata: { [map]: Object.fromEntries(dropped.map((key) => [key, null])) } } : {};
}

export async function removeLeftovers(operation: Operation, { anchor, claims }: Live): Promise<void> {
  const { api, values } = operation;
  for (const { type, toggle, annotations, live } of anchor ? await childrenOf(operation, anchor) : []) {
    if (!live) continue;
    if (values[toggle] === false) await removeObject(api, type, live, { onlyIf: () => true });
    else if (annotations)
      await amend(api, type, live, (now) => withoutDropped(operation, annotations, now, "annotations"));
  }
  for (const claim of claims)
    await amend(api, CLAIMS, claim, (now) => withoutDropped(operation, "extraLabels", now, "labels"));
}

function describe({ type, name }: Child): string {
  return `the ${type.kind} ${name}`;
}

/** The Services and the budget that should exist and do not. */
export async function missingChildren(operation: Operation, anchor: KubeObject): Promise<string[]> {
  const children = await childrenOf(operation, anchor);
  return children.filter(({ toggle, live }) => operation.values[toggle] !== false && !live).map(describe);
}

/** Those that exist and should not. */
export async function unwantedChildren(operation: Operation, anchor: KubeObject): Promise<string[]> {
  const children = await childrenOf(operation, anchor);
  return children
    .filter(({ toggle, live }) => operation.values[toggle] === false && live && !live.metadata.deletionTimestamp)
    .map(describe);
}

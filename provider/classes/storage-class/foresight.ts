// What the rest of the program says about the default class, for a class that is checked before the others.

import { objectName } from "../../core/common-fields";
import { recordedKeys } from "../../core/declaration";
import type { Peer, Values } from "../../core/field";
import type { KubeObject } from "../../core/objects";
import { type Owner, ownershipOf } from "../../core/ownership";
import { type Json, member, stringsIn, UNKNOWN } from "../../util/json";
import { DEFAULT_MARKS } from "./default-class";

function mayBeDefault(args: Values): boolean {
  const annotations = args.metadata === UNKNOWN ? UNKNOWN : member(args.metadata, "annotations");
  const signs = [args.isDefault, ...DEFAULT_MARKS.keys.map((key) => member(annotations, key))];
  return annotations === UNKNOWN || signs.some((sign) => sign === UNKNOWN || String(sign) === "true");
}

/** Tells a possible default class which classes the program demotes, and tells every class which ones it promotes. */
export function foreseeDefaults(own: Values, peers: readonly Peer[]): Json | undefined {
  const names = (some: readonly Peer[]): string[] => some.map(({ args }) => objectName(args).name);
  const declaring = (isDefault: boolean): string[] =>
    names(peers.filter((peer) => peer.isInSameCluster && DEFAULT_MARKS.declaredBy(peer.args) === isDefault));
  const known = (all: string[]): string[] => all.filter((name) => name !== UNKNOWN);
  const promoted = known(declaring(true));
  if (!mayBeDefault(own)) return promoted.length > 0 ? { promoted } : undefined;
  const possible = peers.filter(({ args }) => mayBeDefault(args));
  const areNamed = possible.every(({ args }) => args.metadata !== UNKNOWN && objectName(args).name !== UNKNOWN);
  return { promoted, demoted: known(declaring(false)), possible: areNamed ? names(possible) : null };
}

export function promotedIn(foresight: Json | undefined): string[] {
  return stringsIn(member(foresight, "promoted"));
}

/** Whether the program demotes a live default, or this stack made it the default and the program no longer does. */
export function stopsBeingDefault(foresight: Json | undefined, live: KubeObject, owner: Owner): boolean {
  const { name } = live.metadata;
  if (stringsIn(member(foresight, "demoted")).includes(name)) return true;
  const possible = member(foresight, "possible");
  if (!Array.isArray(possible) || possible.includes(name) || ownershipOf(live, owner) !== "sibling") return false;
  const keys = recordedKeys(live);
  return Boolean(keys.isDefault) || DEFAULT_MARKS.keys.some((key) => keys["metadata.annotations"]?.includes(key));
}

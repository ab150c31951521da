// What uses each class.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { OWN_POLICY_MARK } from "../../classes/storage-class/volume-changes";
import { idOf } from "../../core/common-fields";
import { namesOf } from "../../core/objects";
import { classNameOf, type Volume } from "../../kube/objects";
import { sizeOf } from "../../volumes/claims";
import { CLAIM_MARK, howToFree, isKept, isOfMove, recordOn } from "../../volumes/move/record";
import { volumesInMoves } from "../doctor/open-moves";
import { formerClaimOf, retainedIn } from "../doctor/volumes";
import type { Inventory, User } from "./inventory";

/** `--json` prints these. */
export interface ClassUsage {
  /** Empty for what has no class. */
  name: string;
  /** Undefined if the credentials may not list the classes. */
  exists?: boolean;
  isDefault: boolean;
  claims: { namespace?: string; name: string; size?: string; phase?: string; usedBy: User[] }[];
  /** `byDefault` means that the template names no class. */
  templates: { namespace?: string; statefulSet: string; name: string; size?: string; byDefault: boolean }[];
  kept: { name: string; size?: string; claim: string; keptBy: "move" | "etcd"; free: string }[];
  /** The claims that are on their way to or from this class. */
  moving: string[];
}

/** Every class that exists or that something names, in the order of their names. */
export function usageByClass(inventory: Inventory): ClassUsage[] {
  const { storage, claims, templates, moves } = inventory;
  const defaults = namesOf(defaultClasses([...(storage.classes?.values() ?? [])]));
  const usages = new Map<string, ClassUsage>();
  const of = (name = ""): ClassUsage => {
    const usage = usages.get(name) ?? unusedClass(name, storage.classes?.has(name), defaults.includes(name));
    usages.set(name, usage);
    return usage;
  };

  for (const name of storage.classes?.keys() ?? []) of(name);
  for (const { claim, users } of claims.values()) {
    const { metadata, spec, status } = claim;
    const size = status?.capacity?.storage ?? sizeOf(spec);
    const { namespace, name } = metadata;
    of(classNameOf(claim)).claims.push({ namespace, name, size, phase: status?.phase, usedBy: users });
  }
  for (const { set, template } of templates) {
    const named = classNameOf(template);
    of(named ?? defaults[0]).templates.push({
      namespace: set.metadata.namespace,
      statefulSet: set.metadata.name,
      name: template.metadata.name,
      size: sizeOf(template.spec),
      byDefault: named === undefined,
    });
  }
  for (const volume of keptVolumes(inventory)) {
    of(volume.spec.storageClassName).kept.push({
      name: volume.metadata.name,
      size: volume.spec.capacity?.storage,
      claim: idOf(formerClaimOf(volume)),
      keptBy: isKept(volume) ? "move" : "etcd",
      free: howToFree(volume),
    });
  }

  // A class that a move still needs must not look ready to be retired.
  const needs = (name: string | undefined, id: string): void => {
    const { moving } = of(name);
    if (moves.has(id) && !moving.includes(id)) moving.push(id);
  };
  for (const part of [...storage.claims.values()].filter(isOfMove)) {
    const { namespace, annotations } = part.metadata;
    needs(classNameOf(part), idOf({ namespace, name: annotations?.[CLAIM_MARK] ?? "" }));
  }
  for (const [id, { oldVolume }] of moves) {
    const newVolume = oldVolume && storage.volumes?.get(recordOn(oldVolume)?.copy?.volumeName ?? "");
    for (const { spec } of [oldVolume ?? [], newVolume ?? []].flat()) needs(spec.storageClassName, id);
  }
  return [...usages.values()].sort((a, b) => a.name.localeCompare(b.name, "en"));
}

export function unusedClass(name: string, exists?: boolean, isDefault = false): ClassUsage {
  return { name, exists, isDefault, claims: [], templates: [], kept: [], moving: [] };
}

/** In the middle of a move, a volume that looks like an etcd's may be the only one with a claim's data. */
function keptVolumes({ storage, moves }: Inventory): Volume[] {
  const needed = volumesInMoves(moves, storage);
  return retainedIn(storage.volumes)
    .filter((volume) => isKept(volume) || (volume.metadata.annotations?.[OWN_POLICY_MARK] && !recordOn(volume)))
    .filter(({ metadata }) => !needed.has(metadata.name))
    .filter((volume) => !storage.namespace || formerClaimOf(volume).namespace === storage.namespace);
}

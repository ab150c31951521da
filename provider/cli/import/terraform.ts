import { type Change, changesBetween, describeChanges } from "../../core/changes";
import { describeFault } from "../../core/fault";
import type { StorageClassObject } from "../../kube/objects";
import { equal, filterEntries } from "../../util/json";
import { quoted } from "../../util/wording";
import { shellWord } from "../command";
import { type Found, foundIn, readObject, type Tell } from "./found";
import { KINDS, STORAGE_KIND } from "./kinds";
import type { Tracked } from "./terraform-state";

/** The state gives the names and the cluster gives the values. With `--state-only`, the state gives both. */
export function resolveTracked(tracked: Tracked[], cluster: StorageClassObject[] | undefined, tell: Tell): Found[] {
  const byName = new Map(cluster?.map((object) => [object.metadata.name, object]));
  return tracked.flatMap(({ address, object: recorded, secrets, unread }) => {
    if (unread) {
      const { name } = recorded.metadata;
      const { severity, reason, kind } = unread;
      const which = name ? `the ${kind} ${quoted(name)}` : `a ${kind}`;
      const command = `kube-storage import ${kind === "StorageClass" ? "" : `--kind ${kind} `}${name ? shellWord(name) : "NAME"}`;
      const isKnown = KINDS.some(({ type }) => type.kind === kind);
      const fix = isKnown ? `Import it from the cluster: ${command}` : "This package has no resource for it.";
      tell(severity, `${address} holds ${which}, which is left out: ${reason}. ${fix}`);
      return [];
    }
    const about = `${address}: StorageClass ${quoted(recorded.metadata.name)}`;
    const object = cluster ? byName.get(recorded.metadata.name) : recorded;
    if (!object) {
      tell("error", `${about} is not in this cluster. Check --context, or remove it from the state if it is gone.`);
      return [];
    }
    const state = readObject(recorded);
    if (!cluster && state.faults.length > 0) {
      for (const fault of state.faults) tell("error", `${about}: ${describeFault(fault)}`);
      return [];
    }
    const found = foundIn(address, object);
    if (recorded.metadata.uid && recorded.metadata.uid !== object.metadata.uid) {
      tell("warning", `${about} has another UID than the state records. Check that this is the right cluster.`);
    }
    const changes = changesBetween(STORAGE_KIND.table, state.values, found.values).filter(isRealDifference);
    if (changes.length > 0) {
      const differences = describeChanges(changes);
      tell("warning", `${about} differs from state to cluster: ${differences}. The module has the cluster's values.`);
    }
    const managers = filterEntries(found.managers, (tool) => tool !== "terraform");
    return [{ ...found, managers, secrets: secrets(object) }];
  });
}

/** Terraform's state omits Kubernetes' own labels and annotations and reorders mount options, so those do not count. */
function isRealDifference({ field, path, before, after }: Change): boolean {
  if (field.shared) return before !== undefined || !/kubernetes\.io\//.test(path);
  const isReordered = Array.isArray(before) && Array.isArray(after) && equal(before.toSorted(), after.toSorted());
  return !(field.path === "mountOptions" && isReordered);
}

/** How to make Terraform forget the `imported` classes, out of `all` that it tracks, without destroying them. */
export function releaseSteps(imported: Tracked[], all: Tracked[]): string {
  const released = new Set(imported);
  const staying = new Set(all.filter((entry) => !released.has(entry)).map(({ block }) => block));
  const blocks = [...new Set(imported.map(({ block }) => block))];
  const removedBlocks = blocks.map(
    (block) => `  removed {\n    from = ${block}\n    lifecycle {\n      destroy = false\n    }\n  }`,
  );
  // A removed block cannot name one instance, so it would release the others too.
  const alternative = blocks.some((block) => staying.has(block))
    ? []
    : [
        "Or, with Terraform 1.7 or OpenTofu 1.11 and later, put these in place of their blocks and apply:",
        ...removedBlocks,
      ];
  return [
    'After "pulumi up", release the classes from Terraform. Do not just delete their blocks: that destroys them.',
    "Run these (tofu takes the same), then take the classes out of the configuration:",
    imported.map(({ address }) => `  terraform state rm ${shellWord(address)}`).join("\n"),
    ...alternative,
  ].join("\n\n");
}

import { type Change, describeChanges, withEffect } from "../core/changes";
import type { Goal } from "../core/goal";
import type { KubeObject } from "../core/objects";
import { isAdoption, ownershipOf, tokenOn, whyNotWritable } from "../core/ownership";
import { STORAGE_CLASSES } from "../kube/objects";
import { listed } from "../util/wording";
import type { ClassKind } from "./kind";
import { changesFrom } from "./manifest";

export interface Decision {
  action: "patch" | "swap";
  adopts: boolean;
  /** From the live class to the wanted one. */
  changes: Change[];
}

/** What to do about a class that exists, or why nothing can be done. */
export function decide(kind: ClassKind, goal: Goal, live: KubeObject): Decision | { refusal: string } {
  const { label, intent, owner, retainOnDelete } = goal;
  const finalizers = listed(live.metadata.finalizers ?? []);
  if (live.metadata.deletionTimestamp) {
    return {
      refusal: `${label} is being deleted, and waits for the finalizer ${finalizers}. Run again once it is gone.`,
    };
  }
  const notWritable = whyNotWritable(label, live, owner);
  if (notWritable) return { refusal: notWritable };

  const ownership = ownershipOf(live, owner);
  const adopts = isAdoption(ownership);
  const changes = changesFrom(kind.defaultMarks, goal, live);
  const immutable = withEffect(changes, "replace").filter((change) => !change.unknown);
  const differences = describeChanges(immutable);
  if (immutable.length > 0 && intent === "create" && owner.adopt) {
    const option = kind.type.kind === STORAGE_CLASSES.kind ? "" : `--kind ${kind.type.kind} `;
    return {
      refusal: `${label} cannot be adopted, because these immutable fields differ, from the cluster to the program: ${differences}. Declare the live values, which \`kube-storage import ${option}${live.metadata.name}\` prints, and change them in a later update.`,
    };
  }
  // A class that somebody else recreated is replaced only after a refresh, so that the plan has shown its values.
  if (immutable.length > 0 && (intent === "update" || (adopts && !goal.applied?.incomplete))) {
    return {
      refusal: `${label} was changed outside Pulumi in fields that are immutable: ${differences}. Run \`pulumi up --refresh\` to plan the replace.`,
    };
  }
  // `replaceOnChanges` asks for a new object although nothing immutable differs.
  const renews = intent === "replace" && ownership === "ours" && tokenOn(live) !== owner.token;
  if (immutable.length === 0 && (!renews || retainOnDelete || finalizers)) return { action: "patch", adopts, changes };
  if (retainOnDelete) {
    return {
      refusal: `${label} has retainOnDelete, but changing ${differences} deletes it to make room for its replacement. Remove retainOnDelete, or give the new class another name.`,
    };
  }
  // Kubernetes' own finalizer is no obstacle: it is removed from an unused class, and `explain` checks for users.
  const lasting = listed(live.metadata.finalizers?.filter((name) => name !== kind.type.protection) ?? []);
  if (lasting) {
    return {
      refusal: `${label} cannot be replaced while it has the finalizer ${lasting}, which would hold up its replacement. Remove the finalizer, or give the new class another name.`,
    };
  }
  return { action: "swap", adopts, changes };
}

import { type Change, changesBetween, describeChanges, withEffect } from "../../core/changes";
import { Refusal } from "../../core/fault";
import { isAdoption, requireWritable, tokenOn } from "../../core/ownership";
import type { StorageClassObject } from "../../kube/objects";
import type { Operation } from "../../operation";
import { listed } from "../../util/wording";
import { STORAGE_CLASS } from "./fields";
import { observeClass } from "./manifest";

export interface Decision {
  action: "patch" | "swap";
  adopts: boolean;
  /** From the live class to the wanted one. */
  changes: Change[];
}

/** What to do about a class that exists. The preview and the write both ask here, so they cannot disagree. */
export function decide(operation: Operation, live: StorageClassObject): Decision {
  const { label, intent, claimant, retainOnDelete } = operation;
  const finalizers = listed(live.metadata.finalizers ?? []);
  if (live.metadata.deletionTimestamp) {
    throw new Refusal(
      `${label} is being deleted, and waits for the finalizer ${finalizers}. Run again once it is gone.`,
    );
  }
  const standing = requireWritable(label, live, claimant);
  const adopts = isAdoption(standing);
  const changes = changesBetween(STORAGE_CLASS, observeClass(live, operation), operation.values);
  const immutable = withEffect(changes, "replace").filter((change) => !change.unknown);
  const differences = describeChanges(immutable);
  if (immutable.length > 0 && (adopts || (intent === "create" && claimant.adopt))) {
    throw new Refusal(
      `${label} cannot be adopted, because these immutable fields differ, from the cluster to the program: ${differences}. Declare the live values, which \`kube-storage import ${live.metadata.name}\` prints, and change them in a later update.`,
    );
  }
  if (immutable.length > 0 && intent === "update") {
    throw new Refusal(
      `${label} was changed outside Pulumi in fields that are immutable: ${differences}. Run \`pulumi up --refresh\` to plan the replace.`,
    );
  }
  // `replaceOnChanges` asks for a new object although nothing immutable differs.
  const renews = intent === "replace" && standing === "ours" && tokenOn(live) !== claimant.token;
  if (immutable.length === 0 && (!renews || retainOnDelete || finalizers)) return { action: "patch", adopts, changes };
  if (retainOnDelete) {
    throw new Refusal(
      `${label} has retainOnDelete, but changing ${differences} deletes it to make room for its replacement. Remove retainOnDelete, or give the new class another name.`,
    );
  }
  if (finalizers) {
    throw new Refusal(
      `${label} cannot be replaced while it has the finalizer ${finalizers}, which would hold up its replacement. Remove the finalizer, or give the new class another name.`,
    );
  }
  return { action: "swap", adopts, changes };
}

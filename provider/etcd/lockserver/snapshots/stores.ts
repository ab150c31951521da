// The stores that a program names.

import { objectName } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import { hasUnknown } from "../../../util/json";
import { quoted } from "../../../util/wording";
import { bucketStore } from "./bucket-store";
import { claimStore } from "./claim-store";
import { askedBackup, askedSnapshot, backupClaimName, sourceBucket } from "./fields";
import type { Store } from "./store";

export function backupStore(values: Values): Store {
  const { bucket, pruneImage } = askedBackup(values) ?? {};
  const owner = objectName(values);
  return bucket ? bucketStore(owner, bucket) : claimStore(owner.name, backupClaimName(values) ?? "", pruneImage);
}

/** The store that `restoreFrom` reads. */
export function sourceStore(values: Values): Store {
  const [owner, bucket] = [objectName(values), sourceBucket(values)];
  if (bucket) return bucketStore(owner, bucket);
  return claimStore(owner.name, askedSnapshot(values)?.claimName ?? "", askedBackup(values)?.pruneImage);
}

export function describeSnapshot(values: Values, file = askedSnapshot(values)?.file ?? ""): string {
  const isKnown = askedSnapshot(values)?.claimName !== undefined || sourceBucket(values) || !hasUnknown(values.backup);
  return `the snapshot ${quoted(file)} of ${isKnown ? sourceStore(values).label : "the bucket of backup"}`;
}

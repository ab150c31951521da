import type { Input } from "@pulumi/pulumi";
import type { QuantityInput } from "../../shared/args";

export interface BackupArgs {
  /** In cron's notation, such as `"0 * * * *"`. Required. Changes are patched in place. */
  schedule: Input<string>;
  /** How many scheduled snapshots stay. Default: 7. A change takes effect after the next snapshot. */
  keep?: Input<number>;
  /**
   * For the claim `NAME-backup`. Required, unless `claimName` is given. A change to a larger size grows the claim,
   * and one to another class is refused.
   */
  volumeClaimTemplate?: Input<{
    resources: Input<{ requests: Input<{ storage: QuantityInput }> }>;
    storageClassName?: Input<string>;
    accessModes?: Input<Input<string>[]>;
  }>;
  /** A claim that exists, which is never deleted. Default: none. Changing it leaves earlier snapshots where they are. */
  claimName?: Input<string>;
  /** Whether destroy deletes the claim `NAME-backup`. Default: `"Retain"`. Changing it deletes nothing. */
  volumeRetention?: Input<"Retain" | "Delete">;
  /** An image with busybox's tools, which names and deletes files. Default: `"busybox:1.37"`. Changes are patched in place. */
  pruneImage?: Input<string>;
}

export interface RestoreArgs {
  /** A claim in the lockserver's namespace. Required. Changing it restores again, which discards the data. */
  claimName: Input<string>;
  /** The path inside that claim, such as `"topo-latest.db"`. Required. Changing it restores again, which discards the data. */
  file: Input<string>;
}

import type { Input } from "@pulumi/pulumi";
import type { QuantityInput } from "../../shared/args";

/** A folder in object storage. Give either `secretName` or `serviceAccountName`. */
export interface BucketArgs {
  /**
   * `"s3://BUCKET/PATH"`, `"gs://BUCKET/PATH"` or `"azblob://CONTAINER/PATH"`. The path is optional, and the bucket has to
   * exist. Required. Changing it leaves earlier snapshots where they are.
   */
  url: Input<string>;
  /** The URL of a compatible store. Default: the cloud's own. Changing it leaves earlier snapshots where they are. */
  endpoint?: Input<string>;
  /** Only for S3. Default: `"us-east-1"`. Changes are patched in place. */
  region?: Input<string>;
  /** The storage account. Required for Azure. Changing it leaves earlier snapshots where they are. */
  account?: Input<string>;
  /**
   * A Secret in the lockserver's namespace, with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, `credentials.json` or
   * `AZURE_STORAGE_KEY`. Default: none. Changes are patched in place.
   */
  secretName?: Input<string>;
  /** A service account with a workload identity, which only the Jobs use. Default: none. Changes are patched in place. */
  serviceAccountName?: Input<string>;
  /** An image with rclone and busybox's tools. Default: `"rclone/rclone:1.73.3"`. Changes are patched in place. */
  image?: Input<string>;
}

export interface BackupArgs {
  /** In cron's notation, such as `"0 * * * *"`. Required. Changes are patched in place. */
  schedule: Input<string>;
  /** How many scheduled snapshots stay. Default: 7. A change takes effect after the next snapshot. */
  keep?: Input<number>;
  /**
   * For the claim `NAME-backup`. Required, unless `claimName` or `bucket` is given. A change to a larger size grows the claim,
   * and one to another class is refused.
   */
  volumeClaimTemplate?: Input<{
    resources: Input<{ requests: Input<{ storage: QuantityInput }> }>;
    storageClassName?: Input<string>;
    accessModes?: Input<Input<string>[]>;
  }>;
  /** A claim that exists, which is never deleted. Default: none. Changing it leaves earlier snapshots where they are. */
  claimName?: Input<string>;
  /** Object storage, in place of a claim. Default: none. Changing it leaves earlier snapshots where they are. */
  bucket?: Input<BucketArgs>;
  /** Whether destroy deletes the claim `NAME-backup`. Default: `"Retain"`. Changing it deletes nothing. */
  volumeRetention?: Input<"Retain" | "Delete">;
  /** An image with busybox's tools, which names and deletes files. Default: `"busybox:1.37"`. Changes are patched in place. */
  pruneImage?: Input<string>;
}

export interface RestoreArgs {
  /** A claim in the lockserver's namespace. Default: none. Changing it restores again, which discards the data. */
  claimName?: Input<string>;
  /** Default: `backup.bucket`, unless there is a `claimName`. Changing any part of it restores again, which discards the data. */
  bucket?: Input<BucketArgs>;
  /**
   * The path inside the claim, such as `"topo-latest.db"`. For a bucket it is `"latest"`, or the path below its URL. A name
   * that ends in `.gz` is unzipped. Required. Changing it restores again, which discards the data.
   */
  file: Input<string>;
}

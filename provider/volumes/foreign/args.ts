import type { Input } from "@pulumi/pulumi";
import type { CommonArgs, LooseInputMap } from "../../pulumi/program/args";

/** The pod that copies a volume in a move. */
export interface CopyPodArgs {
  /**
   * An image with rsync 3.2 and BusyBox 1.34 or later. Default: `instrumentisto/rsync-ssh:alpine3.23-r3`. Changing it is
   * no diff.
   */
  image?: Input<string>;
  /** Its requests and limits, for a namespace whose quota demands them. Default: none. Changing them is no diff. */
  resources?: Input<{ requests?: LooseInputMap; limits?: LooseInputMap }>;
}

/** The arguments of both resources that change others' claims. */
export interface ForeignVolumesArgs extends Pick<CommonArgs, "cluster"> {
  /**
   * Lets another class or a smaller size move the data to new volumes. The pods stop briefly, and the old volumes are
   * kept. Default: `false`, so that such a change is refused. Changing it is no diff.
   */
  allowVolumeMigration?: Input<boolean>;
  /** The pod that copies a volume in a move. Default: see its fields. Changing it is no diff. */
  copyPod?: Input<CopyPodArgs>;
}

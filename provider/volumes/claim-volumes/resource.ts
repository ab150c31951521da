import { CustomResource, type CustomResourceOptions, type Input, type Output } from "@pulumi/pulumi";
import type { Cluster, InputMap } from "../../pulumi/program/args";
import { registration } from "../../pulumi/program/registration";
import type { ForeignVolumesArgs } from "../foreign/args";
import { CLAIM_VOLUMES } from "./fields";

export interface ClaimChoiceArgs {
  /**
   * Default: the stack's `kubernetes:namespace`, then the context's namespace, then `"default"`. Changing it turns to
   * other claims, and leaves the earlier ones as they are.
   */
  namespace?: Input<string>;
  /** The claims' names. Required, unless `selector` is given. A change leaves the earlier claims as they are. */
  names?: Input<Input<string>[]>;
  /** A selector of the claims' labels. Default: none. A change leaves the earlier claims as they are. */
  selector?: Input<{
    matchLabels?: InputMap;
    matchExpressions?: Input<Input<{ key: Input<string>; operator: Input<string>; values?: Input<Input<string>[]> }>[]>;
  }>;
}

export interface ClaimVolumesArgs extends ForeignVolumesArgs {
  /** The claims, which something else owns. Required. Changing it leaves the earlier ones as they are. */
  claims: Input<ClaimChoiceArgs>;
  /**
   * The size of each claim. Required, unless another setting is given. A change to a larger size grows the claims in
   * place, and a smaller one needs `allowVolumeMigration`.
   */
  storage?: Input<string | number>;
  /** The claims' StorageClass. Default: as they are. A change moves the data, and needs `allowVolumeMigration`. */
  storageClassName?: Input<string>;
  /** A VolumeAttributesClass for the claims. Default: none. Changes are patched in place. */
  volumeAttributesClassName?: Input<string>;
  /** Labels for the claims. A key that ends in "-" removes one. Default: none. Changes are patched in place. */
  labels?: InputMap;
  /** Annotations for the claims. A key that ends in "-" removes one. Default: none. Changes are patched in place. */
  annotations?: InputMap;
}

/**
 * Grows or moves the volumes of claims that something else owns, such as a Deployment's or an operator's. It owns
 * nothing, and deleting it changes nothing.
 *
 * @example
 * const uploads = new ClaimVolumes("uploads", {
 *   claims: { namespace: "web", names: ["uploads"] },
 *   storage: "50Gi",
 *   storageClassName: "gp3",
 *   allowVolumeMigration: true,
 * });
 */
export class ClaimVolumes extends CustomResource {
  /** The claims' names with commas between them, or their selector as text. */
  declare readonly name: Output<string>;
  declare readonly claims: Output<{ namespace: string; names?: string[]; selector?: object }>;
  declare readonly storage: Output<string | undefined>;
  declare readonly storageClassName: Output<string | undefined>;
  declare readonly volumeAttributesClassName: Output<string | undefined>;
  declare readonly labels: Output<Record<string, string> | undefined>;
  declare readonly annotations: Output<Record<string, string> | undefined>;
  declare readonly allowVolumeMigration: Output<boolean | undefined>;
  declare readonly copyPod: Output<{ image?: string; resources?: object } | undefined>;
  declare readonly cluster: Output<Cluster | undefined>;

  constructor(name: string, args: ClaimVolumesArgs, options?: CustomResourceOptions) {
    super(...registration(CLAIM_VOLUMES, name, args, options));
  }
}

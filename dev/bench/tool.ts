import type { Command } from "./measure";

/** A StorageClass as this package's arguments. */
export interface ClassSpec {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  provisioner: string;
  parameters?: Record<string, string>;
  reclaimPolicy?: string;
  volumeBindingMode?: string;
  allowVolumeExpansion: boolean;
  mountOptions?: string[];
  allowedTopologies?: { matchLabelExpressions: { key: string; values: string[] }[] }[];
}

/** By resource name. */
export type Classes = Record<string, ClassSpec>;

export type Action = "apply" | "preview" | "refresh" | "destroy";

/** What a plan says of a resource on which it fails. Such a plan says nothing of the others. */
export const PLAN_FAILS = "fails";

/** A project of one of the compared tools. */
export interface Tool {
  name: string;
  declare(classes: Classes): void;
  command(action: Action): Command;
  /** What a plan with refresh would do to each resource. Unchanged ones are left out. */
  plan(): Promise<Record<string, string>>;
}

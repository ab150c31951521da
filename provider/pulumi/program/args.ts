import type { Input } from "@pulumi/pulumi";

export type InputMap = Input<Record<string, Input<string>>>;

/** A map whose numbers and booleans are sent as strings, so `true` and `"true"` are the same. */
export type LooseInputMap = Input<Record<string, Input<string | number | boolean>>>;

/** Which cluster to use. */
export interface ClusterArgs {
  /**
   * A path, or the kubeconfig as text or an object, which is kept secret. Default: the stack's
   * `kubernetes:kubeconfig`, then `KUBECONFIG`, `~/.kube/config` and the pod's service account. Changing it updates
   * the state alone, and it must still lead to the same cluster.
   */
  kubeconfig?: Input<string | object>;
  /**
   * Default: the stack's `kubernetes:context` unless `kubeconfig` is given, then the current context. Changing it
   * updates the state alone, and it must still lead to the same cluster.
   */
  context?: Input<string>;
}

export interface MetadataArgs {
  /** Default: the resource's name, with no random suffix. Changing it replaces the resource. */
  name?: Input<string>;
  /** Default: none. Changes are patched in place. Labels that the program never declared are left alone. */
  labels?: InputMap;
  /** Default: none. Changes are patched in place. Annotations that the program never declared are left alone. */
  annotations?: InputMap;
}

/** The arguments that every resource takes. */
export interface CommonArgs {
  /**
   * `true` takes over an existing object that no other stack has marked, and `"force"` also one that another stack
   * has. Default: `false`, so an existing object is an error at preview. Changing it is no diff.
   */
  adopt?: Input<boolean | "force">;
  /**
   * Default: the stack's `kubernetes:` settings, then the ambient kubeconfig. Changing it updates the state alone,
   * and it must still lead to the same cluster.
   */
  cluster?: Input<ClusterArgs>;
}

/** `metadata` as an output: only what the program declared. */
export interface Metadata {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** `cluster` as an output. */
export interface Cluster {
  kubeconfig?: string | object;
  context?: string;
}

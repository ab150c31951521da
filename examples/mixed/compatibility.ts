import type * as k8s from "@pulumi/kubernetes";
import type { StorageClassArgs } from "pulumi-kube-storage";

/** The compiler holds our argument types to accept whatever those of @pulumi/kubernetes do. */
export function fromKubernetes(args: k8s.storage.v1.StorageClassArgs): StorageClassArgs {
  return args;
}

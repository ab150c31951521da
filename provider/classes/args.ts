import type { Input } from "@pulumi/pulumi";

export interface ClassMetadataArgs {
  /** Default: the resource's name, with no random suffix. Changing it replaces the class. */
  name?: Input<string | undefined>;
  /** Default: none. Changes are patched in place. Labels that the program never declared are left alone. */
  labels?: Input<Record<string, Input<string>> | undefined>;
  /** Default: none. Changes are patched in place. Annotations that the program never declared are left alone. */
  annotations?: Input<Record<string, Input<string>> | undefined>;
  /** Ignored: a class has no namespace. Default: none. Changing it is no diff. */
  namespace?: Input<string | undefined>;
}

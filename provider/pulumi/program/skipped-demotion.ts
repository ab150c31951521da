// The provider trusts the program when it moves the default class. Under `--target` the engine may skip the old default
// without telling the provider, and only that class's outputs show it.

import * as pulumi from "@pulumi/pulumi";
import { equal, type Json } from "../../util/json";
import { quoted } from "../../util/wording";
import { type Declaration, declaredSoFar } from "./peers";

type Class = pulumi.Resource & { isDefault: pulumi.Output<boolean | undefined> };

export function warnOfSkippedDemotion(resource: Class): void {
  const all = declaredSoFar();
  const own = all.findLast((one) => one.resource === resource);
  if (!own) return;
  for (const other of all.filter(({ table }) => table === own.table)) {
    compare(own, other);
    compare(other, own);
  }
}

/** It compares `cluster` as it was given, because an output that is left out is unknown in a preview. */
function compare({ resource, name, args, cluster }: Declaration, other: Declaration): void {
  if (args.isDefault !== true || other.args.isDefault) return;
  (other.resource as Class).isDefault.apply((staysDefault) => {
    if (!staysDefault) return;
    pulumi.all([(resource as Class).isDefault, cluster, other.cluster]).apply(([isDefault, here, there]) => {
      if (!isDefault || !equal(here as Json, there as Json)) return;
      pulumi.log.warn(
        `StorageClass ${quoted(name)} is a second default class beside ${quoted(other.name)}, which this update leaves as it is. Update that class too.`,
        resource,
      );
    });
  });
}

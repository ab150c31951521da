// The provider trusts the program when it moves the default class. Under `--target` the engine may skip the old default
// without telling the provider, and only that class's outputs show it.

import * as pulumi from "@pulumi/pulumi";
import { equal, type Json } from "../../util/json";
import { quoted } from "../../util/wording";

type Class = pulumi.Resource & { isDefault: pulumi.Output<boolean | undefined> };

interface Declaration {
  resource: Class;
  name: string;
  /** The argument, because an output that is left out is unknown in a preview. */
  cluster: unknown;
}

/** By stack, because the Automation API runs many programs in one process. */
const declarations = new WeakMap<object, { defaults: Declaration[]; others: Declaration[] }>();

export function warnOfSkippedDemotion(resource: Class, name: string, { isDefault, cluster }: pulumi.Inputs = {}): void {
  const stack = pulumi.runtime.getStackResource();
  if (!stack) return;
  const { defaults = [], others = [] } = declarations.get(stack) ?? {};
  declarations.set(stack, { defaults, others });
  const own = { resource, name, cluster };
  if (isDefault === true) {
    defaults.push(own);
    for (const other of others) compare(own, other);
  } else if (!isDefault) {
    others.push(own);
    for (const promoted of defaults) compare(promoted, own);
  }
}

function compare({ resource, name, cluster }: Declaration, other: Declaration): void {
  other.resource.isDefault.apply((staysDefault) => {
    if (!staysDefault) return;
    pulumi.all([resource.isDefault, cluster, other.cluster]).apply(([isDefault, here, there]) => {
      if (!isDefault || !equal(here as Json, there as Json)) return;
      pulumi.log.warn(
        `StorageClass ${quoted(name)} is a second default class beside ${quoted(other.name)}, which this update leaves as it is. Update that class too.`,
        resource,
      );
    });
  });
}

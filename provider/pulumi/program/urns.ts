// URNs are worked out as plain text. As outputs, they would make a resource depend on its parent, and so on the
// parent's other children, which hangs the update.

import * as pulumi from "@pulumi/pulumi";
import { parseUrn } from "../urn";
import { awaited, internalsOf, urnOfResource } from "./sdk";

interface UrnParts {
  type: string;
  name: string;
  /** The parent's URN. */
  parent?: string;
  project?: string;
  stack?: string;
}

export function urnOf({ type, name, parent, project, stack }: UrnParts): string {
  const parentType = parent && parseUrn(parent).qualifiedType;
  const qualifiedType = parentType && parentType !== "pulumi:pulumi:Stack" ? `${parentType}$${type}` : type;
  return `urn:pulumi:${stack || pulumi.getStack()}::${project || pulumi.getProject()}::${qualifiedType}::${name}`;
}

/** The URNs that the `aliases` option stands for. What an alias leaves out is as it is now. */
export async function aliasUrns(aliases: pulumi.ResourceOptions["aliases"], now: UrnParts): Promise<string[]> {
  const urns = (aliases ?? []).map(async (given) => {
    const alias = await awaited(given);
    if (typeof alias !== "object") return alias ?? [];
    const parent = "parent" in alias ? alias.parent : now.parent;
    return urnOf({
      ...alias,
      type: alias.type || now.type,
      name: alias.name || now.name,
      parent: pulumi.Resource.isInstance(parent) ? await urnOfResource(parent) : parent,
    });
  });
  return (await Promise.all(urns)).flat();
}

/** A resource's own aliases, and those that the engine derives from the aliases of its parents. */
export async function formerUrns(urn: string, own: string[], parent: pulumi.Resource | undefined): Promise<string[]> {
  const parentUrn = parent && (await urnOfResource(parent));
  if (!parent || !parentUrn) return own;
  const { __aliases = [], __parentResource } = internalsOf(parent);
  const parentsOwn = (await Promise.all(__aliases.map(awaited))).flatMap((alias) => alias ?? []);
  const parentName = parseUrn(parentUrn).name;
  const inherited = (await formerUrns(parentUrn, parentsOwn, __parentResource)).flatMap((formerParent) => {
    // A child that is named after its parent is taken to have been renamed with it.
    const renamed = ({ type, name }: UrnParts): UrnParts => ({
      type,
      name: name.startsWith(parentName) ? parseUrn(formerParent).name + name.slice(parentName.length) : name,
    });
    const children = [...own.map(parseUrn), ...[urn, ...own].map(parseUrn).map(renamed)];
    return children.map(({ type, name }) => urnOf({ type, name, parent: formerParent }));
  });
  return [...new Set([...own, ...inherited])].filter((former) => former !== urn);
}

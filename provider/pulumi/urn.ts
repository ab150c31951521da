export interface Urn {
  stack: string;
  project: string;
  /** The type, after those of the resource's parents. */
  qualifiedType: string;
  type: string;
  name: string;
}

export function parseUrn(urn: string): Urn {
  const [stack = "", project = "", qualifiedType = "", ...name] = urn.replace(/^urn:pulumi:/, "").split("::");
  const type = qualifiedType.slice(qualifiedType.lastIndexOf("$") + 1);
  return { stack, project, qualifiedType, type, name: name.join("::") };
}

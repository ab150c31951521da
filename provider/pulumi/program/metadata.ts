import * as pulumi from "@pulumi/pulumi";

type Part = pulumi.Input<string | undefined>;
type MetadataInput = pulumi.Input<{ name?: Part; namespace?: Part } | undefined>;

/**
 * `metadata`, named by the `import` option or else after the resource. A plain object stays one, so that a secret or
 * unknown label does not spread to the name.
 */
export function namedMetadata(
  given: MetadataInput,
  name: string,
  importId: string | undefined,
  holder = "metadata",
): unknown {
  if (importId && !/^([^/]+\/)?[^/]+$/.test(importId)) {
    throw new pulumi.RunError(`"${name}": the import option must be NAME or NAMESPACE/NAME.`);
  }
  const [importedName, importedNamespace] = importId?.split("/").reverse() ?? [];
  return whenResolved(given, (metadata = {}) => {
    if (typeof metadata !== "object") return metadata;
    const part = (key: "name" | "namespace", imported: string | undefined, fallback?: string): unknown =>
      whenResolved(metadata?.[key], (value) => {
        if (value && imported && value !== imported) {
          throw new pulumi.RunError(`"${name}": the import option and ${holder}.${key} differ. Make them the same.`);
        }
        return value || imported || fallback;
      });
    return { ...metadata, name: part("name", importedName, name), namespace: part("namespace", importedNamespace) };
  });
}

function whenResolved<T>(input: pulumi.Input<T>, use: (value: T) => unknown): unknown {
  const isPending = pulumi.Output.isInstance(input) || input instanceof Promise;
  return isPending ? pulumi.output(input).apply((value) => use(value as T)) : use(input as T);
}

import * as pulumi from "@pulumi/pulumi";
import { type FieldTable, nameHolderOf } from "../../core/field";

type Part = pulumi.Input<string | undefined>;
type Metadata = { name?: Part; namespace?: Part } | undefined;

/**
 * The argument that names the object, filled in from the `import` option or else with the resource's name. A plain
 * object stays one, so that a secret or unknown label does not spread to the name.
 */
export function naming(table: FieldTable, args: pulumi.Inputs, name: string, importId?: string): pulumi.Inputs {
  // A resource that is named by another's object has no default name.
  if (table.namedBy && !importId) return {};
  if (table.nameOf) throw new pulumi.RunError(`"${name}": a ${table.type} owns nothing. Remove the import option.`);
  const holder = nameHolderOf(table);
  if (importId && !/^([^/]+\/)?[^/]+$/.test(importId)) {
    throw new pulumi.RunError(`"${name}": the import option must be NAME or NAMESPACE/NAME.`);
  }
  const [importedName, importedNamespace] = importId?.split("/").reverse() ?? [];
  const named = whenResolved<Metadata>(args[holder], (metadata = {}) => {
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
  return { [holder]: named };
}

function whenResolved<T>(input: pulumi.Input<T>, use: (value: T) => unknown): unknown {
  const isPending = pulumi.Output.isInstance(input) || input instanceof Promise;
  return isPending ? pulumi.output(input).apply((value) => use(value as T)) : use(input as T);
}

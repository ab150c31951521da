import { labelOf } from "../../core/common-fields";
import { equal, filterEntries, type JsonObject, type StringMap } from "../../util/json";
import { childPath, getAt, parsePath, setAt } from "../../util/path";
import type { Found } from "./found";
import { comment, Identifiers, literal, stringLiteral } from "./typescript";

interface Module {
  code: string;
  /** The secret configuration that the code reads, and the value that each key stands for. */
  secrets: { key: string; label: string; path: string }[];
}

export function writeModule(classes: readonly Found[], caveat?: string): Module {
  const identifiers = new Identifiers();
  const configKeys = new Identifiers();
  const secrets: Module["secrets"] = [];
  const declarations = classes.map((found) => {
    const { kind, name, managers } = found;
    const args = literal(argumentsOf(found), (path) => {
      if (!found.secrets?.has(path)) return undefined;
      const key = configKeys.for(`${name}-${parsePath(path).at(-1)}`);
      secrets.push({ key, label: labelOf(kind.type, { name }), path });
      return `config.requireSecret(${stringLiteral(key)})`;
    });
    const options = managers.platform ? ", { retainOnDelete: true }" : "";
    const comments = Object.values(managers).map(comment).join("");
    return `${comments}export const ${identifiers.for(name)} = new ${kind.type.kind}(${stringLiteral(name)}, ${args}${options});\n`;
  });
  const types = [...new Set(classes.map(({ kind }) => kind.type.kind))].sort();
  const ours = `import { ${types.join(", ")} } from "pulumi-kube-storage";\n`;
  const withConfig = `import * as pulumi from "@pulumi/pulumi";\n${ours}\nconst config = new pulumi.Config();\n`;
  const head = (caveat ? comment(caveat) : "") + (secrets.length > 0 ? withConfig : ours);
  return { code: [head, ...declarations].join("\n"), secrets };
}

/** The arguments as a person would write them: without defaults, and with the name as the resource's own. */
function argumentsOf({ kind, values, secrets }: Found): JsonObject {
  const [written, ...others] = kind.defaultMarks.keys;
  const annotations = getAt(values, "metadata.annotations") as StringMap | undefined;
  // `isDefault` writes one exact annotation. Any other form stays an annotation, so that adopting changes nothing.
  const isDefault =
    written !== undefined &&
    annotations?.[written] === "true" &&
    others.every((key) => annotations[key] === undefined) &&
    !secrets?.has(childPath("metadata.annotations", written));
  const args: JsonObject = {};
  for (const { path, default: omitted } of kind.table.fields) {
    const value =
      path === "metadata.annotations"
        ? filterEntries(annotations, (key) => !isDefault || key !== written)
        : getAt(values, path);
    if (path !== "metadata.name" && !equal(value, omitted) && !equal(value, {})) setAt(args, path, value);
  }
  return { ...args, ...(isDefault && { isDefault }), adopt: true };
}

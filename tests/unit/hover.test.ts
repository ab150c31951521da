import { join } from "node:path";
import ts from "typescript";
import { root } from "../../dev/sandbox/root";
import { outputNames, topLevelName } from "../../provider/core/field";
import { RESOURCES } from "../../provider/resources";

const entry = join(root, "dist/index.d.ts");
const program = ts.createProgram([entry], { module: ts.ModuleKind.Node16, types: [], skipLibCheck: true });
const checker = program.getTypeChecker();
const exported = checker.getExportsOfModule(
  checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.Node) as ts.Symbol,
);

function propertiesOf(name: string) {
  const symbol = exported.find((candidate) => candidate.name === name) as ts.Symbol;
  return checker.getDeclaredTypeOfSymbol(symbol).getProperties();
}

test.each(RESOURCES.map(({ table }) => table))(
  "the argument and output types of $type have the fields of its table",
  (table) => {
    const names = (type: string) => propertiesOf(type).map(({ name }) => name);
    const fields = [...new Set(table.fields.map(topLevelName))];
    expect(names(`${table.type}Args`).sort()).toEqual(fields.sort());
    const outputs = [
      ...fields.filter((name) => !["apiVersion", "kind"].includes(name)),
      ...Object.keys(table.derived ?? {}),
    ];
    expect(names(table.type)).toEqual(expect.arrayContaining(outputs));
    expect(new Set(outputNames(table))).toEqual(new Set([...outputs, "name"]));
  },
);

test("editor hover gives every argument's default and the effect of changing it", () => {
  const types = exported.map(({ name }) => name).filter((name) => name.endsWith("Args"));
  const hovers = types.flatMap((type) =>
    propertiesOf(type).map(
      (property) => `${type}.${property.name}: ${ts.displayPartsToString(property.getDocumentationComment(checker))}`,
    ),
  );
  expect(hovers.length).toBeGreaterThan(100);
  expect(hovers.filter((hover) => !/Default:|Required/.test(hover) || !/chang(e|es|ing)\b/i.test(hover))).toEqual([]);
});

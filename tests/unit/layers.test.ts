// What each folder of provider/ may know of.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import ts from "typescript";

/** A folder may import only those before it. */
const ORDER = [
  "util",
  "core",
  "kube",
  "pulumi",
  "pulumi/program",
  "pulumi/host",
  "classes",
  "classes/storage-class",
  "classes/volume-attributes-class",
  "classes/volume-snapshot-class",
  "volumes",
  "volumes/move",
  "volumes/foreign",
  "volumes/statefulset",
  "volumes/claim-volumes",
  "etcd/client",
  "etcd/shared",
  "etcd/lockserver/model",
  "etcd/lockserver/tls",
  "etcd/lockserver/users",
  "etcd/lockserver/members",
  "etcd/lockserver/pods",
  "etcd/lockserver/snapshots",
  "etcd/lockserver/defrag",
  "etcd/lockserver/components",
  "etcd/lockserver",
  "etcd/operators",
  "etcd/operators/vitess",
  "etcd/operators/etcd-io",
  "etcd",
  ".",
  "cli",
  "cli/report",
  "cli/import",
  "cli/doctor",
  "cli/usage",
  "cli/defrag",
  "cli/drift",
  "cli/preview",
  "cli/snapshot",
  "cli/upload",
  "cli/snapshots",
  "cli/entry",
];

const ROOT = join(__dirname, "../../provider");

/** The module that a node names, in any form of import, export or `require`. */
function specifierOf(node: ts.Node): ts.Node | undefined {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier;
  if (ts.isExternalModuleReference(node)) return node.expression;
  if (ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument)) return node.argument.literal;
  const isLoad = ts.isCallExpression(node) && /^(import|require|require\.resolve)$/.test(node.expression.getText());
  return isLoad ? node.arguments[0] : undefined;
}

/** `words` holds the names and the strings, and so no comments. */
function parse(text: string) {
  const found = { imports: [] as string[], words: [] as string[] };
  const visit = (node: ts.Node) => {
    const specifier = specifierOf(node);
    if (specifier && ts.isStringLiteralLike(specifier)) found.imports.push(specifier.text);
    if (ts.isMemberName(node) || ts.isLiteralExpression(node) || ts.isTemplateLiteralToken(node))
      found.words.push(node.text);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile("file.ts", text, ts.ScriptTarget.Latest, true));
  return found;
}

const FILES = readdirSync(ROOT, { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => path.replaceAll(sep, "/"))
  .map((path) => ({ path, folder: posix.dirname(path), ...parse(readFileSync(join(ROOT, path), "utf8")) }));

test.each([
  'import { a } from "./a";',
  'import type { A } from "./a";',
  'import "./a";',
  'import a = require("./a");',
  'export * from "./a";',
  'type A = typeof import("./a");',
  'const a = () => import("./a");',
  'const a = () => require("./a");',
])("%s counts as an import", (text) => {
  expect(parse(text).imports).toEqual(["./a"]);
});

test("the order lists exactly the folders that there are", () => {
  expect([...new Set(FILES.map(({ folder }) => folder))].sort()).toEqual(ORDER.toSorted());
});

test("a folder imports only those before it", () => {
  const upwards = FILES.flatMap(({ path, folder, imports }) =>
    imports
      .filter((specifier) => specifier.startsWith(".") && !specifier.endsWith("/package.json"))
      .map((specifier) => posix.join(folder, specifier))
      .filter((target) => {
        const rank = ORDER.indexOf(ORDER.includes(target) ? target : posix.dirname(target));
        return rank < 0 || rank > ORDER.indexOf(folder);
      })
      .map((target) => `${path} imports ${target}`),
  );
  expect(upwards).toEqual([]);
});

test("the core's code mentions no etcd, backup or StatefulSet", () => {
  const mentions = FILES.filter(({ path }) => path.startsWith("core/")).flatMap(({ path, words }) =>
    words.filter((word) => /etcd|backup|stateful.?set/i.test(word)).map((word) => `${path}: ${word}`),
  );
  expect(mentions).toEqual([]);
});

test.each([
  [
    "@pulumi/pulumi",
    "its adapter, the resource classes and their arguments",
    /^(pulumi\/|runtime\.ts)|\/(resource|([a-z]+-)?args)\.ts$/,
  ],
  ["@kubernetes/client-node", "its adapter, and the type of an object's metadata", /^(kube\/|core\/objects\.ts)/],
])("%s is imported only by %s", (name, _who, allowed) => {
  const importers = FILES.filter(({ imports }) => imports.some((one) => `${one}/`.startsWith(`${name}/`)));
  expect(importers.map(({ path }) => path).filter((path) => !allowed.test(path))).toEqual([]);
});

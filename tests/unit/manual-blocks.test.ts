// Every code block of the manual is compiled here, checked here, or followed by a test in tests/engine or tests/nodes.
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { root } from "../../dev/sandbox/root";
import {
  type Block,
  blocksOf,
  commandsOf,
  fileOf,
  isForNpm,
  PAGES,
  placeOf,
  read,
  showsOutput,
  versionsOf,
} from "../manual/pages";

const manifest = JSON.parse(read("package.json"));
const pages = PAGES.map((page) => blocksOf(page));
const allBlocks = pages.flat();

const followedPages = ["tests/engine", "tests/nodes"].flatMap((folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.startsWith("manual"))
    .flatMap((name) => read(`${folder}/${name}`).match(/(?<=await followPage\(")[^"]+/g) ?? []),
);

/** Compiles each TypeScript file as it stands after each block that writes or edits it. */
function compileErrors(pages: Block[][]) {
  const programs = pages
    .flatMap((blocks) => [...versionsOf(blocks)])
    .filter(([block]) => fileOf(block).endsWith(".ts"));
  // A file inside the checkout finds the built package by its name.
  const pathOf = (block: Block, index: number) => join(root, dirname(fileOf(block)), `block-${index}.ts`);
  const modules = new Map(programs.map(([block, text], index) => [pathOf(block, index), { block, text }]));
  const options: ts.CompilerOptions = {
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2022,
    lib: ["lib.es2022.d.ts"],
    module: ts.ModuleKind.Preserve,
    moduleDetection: ts.ModuleDetectionKind.Force,
    types: ["node"],
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => modules.get(path)?.text ?? ts.sys.readFile(path);
  const program = ts.createProgram([...modules.keys()], options, host);
  return [...modules].flatMap(([path, { block }]) => {
    const file = program.getSourceFile(path);
    const errors = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    return errors.map(({ start, messageText }) => {
      const offset = block.language === "diff" ? 0 : file.getLineAndCharacterOfPosition(start).line + 1;
      return `${block.page}:${block.line + offset}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`;
    });
  });
}

function isChecked(block: Block, followed = followedPages) {
  if (block.language === "ts" && fileOf(block).endsWith(".ts")) return true;
  if (!followed.includes(block.page)) return false;
  if (block.language === "console") return block.text.startsWith("$ ") && !commandsOf(block).some(isForNpm);
  return block.language === "sh" || fileOf(block) !== undefined;
}

const sample = (...blocks: string[]) => blocksOf("sample.md", blocks.map((text) => `~~~${text}\n~~~\n`).join(""));

test("every program compiles under strict, and an error names its page and line", () => {
  const faulty = sample(
    'ts\nimport { StorageClass } from "pulumi-kube-storage";\nnew StorageClass("a", { provisioner: 1 });\nlet b = "";',
    'diff\n-let b = "";\n+let b: string = null;',
  );
  expect(compileErrors([...pages, faulty])).toEqual([
    expect.stringMatching(/^sample.md:3: Type 'number'/),
    expect.stringMatching(/^sample.md:6: Type 'number'/),
    expect.stringMatching(/^sample.md:6: Type 'null'/),
  ]);
});

test("every block is of a kind that is compiled, or stands on a page that a test follows", () => {
  expect(allBlocks.filter((block) => !isChecked(block)).map(placeOf)).toEqual([]);
  expect(read(".ci/run")).toMatch(/^npm run test:slow$/m);
});

test.each([
  ["sh\nls", false, true],
  ["console\n$ ls\na", false, true],
  ["yaml file=a.yaml\na: 1", false, true],
  ["console\noutput of nothing", false, false],
  ["console\n$ npm test\nok", false, false],
  ["yaml\na: 1", false, false],
  ["\nplain text", false, false],
])("%j counts as checked on any page: %s, and on a followed one: %s", (text, ...expected) => {
  const [block] = sample(text);
  expect([isChecked(block, []), isChecked(block, [block.page])]).toEqual(expected);
});

test("every npm command is one that CI runs, or an install of the kinds that tests/package makes", () => {
  const ci = read(".ci/run").split("\n");
  const installs = read("tests/package/install.test.ts");
  const isInstalled = (spec: string) =>
    spec.startsWith("git+file:///") ||
    spec.endsWith(`/${manifest.name}-*.tgz`) ||
    spec.replace(/(?<=.)@\d+$/, "") in manifest.devDependencies;
  const isKnown = (command: string) => {
    const [, verb, ...args] = command.split(" ");
    if (verb === "install") return args.length > 0 && args.every(isInstalled);
    if (verb === "pack") return installs.includes('["npm", "pack"');
    return ci.includes(command);
  };
  const commands = allBlocks.flatMap(commandsOf).filter(isForNpm);
  expect(ci).toContain("npm run test:package");
  expect(commands).not.toEqual([]);
  expect(commands.map(({ typed }) => typed.replace(/ +#.*/, "")).filter((command) => !isKnown(command))).toEqual([]);
});

test.each([
  ["a b", "a\n   b\n", true],
  ["a … c", "a 1 2 c", true],
  ["…\nb\n…", "a\nb\nc\nd", true],
  ["…\nb\n…", "b", true],
  ["a", "a\nb", false],
  ["b", "a\nb", false],
  ["a…c", "a\nc", false],
  ["a.c", "abc", false],
  ["…\n1 updated\n…", "11 updated", false],
  ["b\n…\na", "a\nb", false],
  ["", "a", false],
])("a page with %j shows the output %j: %s", (shown, output, expected) => {
  expect(showsOutput(shown, output)).toBe(expected);
});

test("a diff edits the file as the blocks before it left it, and has to fit in exactly one place", () => {
  const after = (...blocks: string[]) => [...versionsOf(sample(...blocks)).values()];
  expect(after("ts\na", "diff\n a\n+b", "diff\n-a\n+c", "diff afresh\n a\n+d")).toEqual([
    "a\n",
    "a\nb\n",
    "c\nb\n",
    "a\nd\n",
  ]);
  expect(() => after("ts\na", "diff\n-b")).toThrow("sample.md:4: the diff fits 0 places");
  expect(() => after("ts\na\na", "diff\n-a")).toThrow("fits 2 places");
});

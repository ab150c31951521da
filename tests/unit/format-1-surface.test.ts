// What release 0.1.0 offered stays on offer. Later releases may add to it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { root } from "../../dev/sandbox/root";
import manifest from "../../package.json";
import { cli, fixture } from "../support/cli";

/** The members of each exported type. An optional one ends in a question mark. */
const RELEASED: Record<string, string[]> = JSON.parse(readFileSync(fixture("format-1/types.json"), "utf8"));

const entry = join(root, "dist/index.d.ts");
const program = ts.createProgram([entry], { module: ts.ModuleKind.Node16, types: [], skipLibCheck: true });
const checker = program.getTypeChecker();
const exported = checker.getExportsOfModule(
  checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.Node) as ts.Symbol,
);

function membersOf(type: string) {
  const symbol = exported.find(({ name }) => name === type);
  const members = symbol ? checker.getDeclaredTypeOfSymbol(symbol).getProperties() : [];
  return members.map(({ name, flags }) => (flags & ts.SymbolFlags.Optional ? `${name}?` : name));
}

test("the package keeps its entry points and its command", () => {
  expect(Object.keys(manifest.exports)).toEqual(expect.arrayContaining([".", "./runtime", "./package.json"]));
  expect(Object.keys(manifest.bin)).toContain("kube-storage");
});

test.each(["StorageClass", "EtcdLockserver", "VitessLockserver", "EtcdCluster"])(
  "%s keeps its constructor and its provider",
  (type) => {
    expect(require("../../provider")[type]).toBeInstanceOf(Function);
    expect(Object.keys(require("../../provider/runtime").provider(type))).toEqual(
      expect.arrayContaining(["check", "diff", "create", "update", "read", "delete"]),
    );
  },
);

test.each(Object.keys(RELEASED))("the type %s keeps its members, and asks for no new argument", (type) => {
  const members = membersOf(type);
  expect(RELEASED[type].filter((name) => !members.includes(name) && !members.includes(`${name}?`))).toEqual([]);
  if (type.endsWith("Args"))
    expect(members.filter((name) => !name.endsWith("?") && !RELEASED[type].includes(name))).toEqual([]);
});

const stack = "urn:pulumi:test::app::pulumi:pulumi:Stack::app-test";
const bucket = { urn: "urn:pulumi:test::app::other:index:Bucket::logs", type: "other:index:Bucket", custom: true };
// The released manual's preview has --refresh.
const refresh = { op: "refresh", urn: stack };
const UNCHANGED = JSON.stringify({
  steps: [refresh, { op: "same", urn: stack }],
  duration: 1,
  changeSummary: { same: 1 },
});
const DELETES = JSON.stringify({
  steps: [refresh, { op: "same", urn: stack }, { op: "delete", urn: bucket.urn, oldState: bucket }],
  duration: 1,
  changeSummary: { same: 1, delete: 1 },
});
const CLASS = JSON.stringify({
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name: "fast" },
  provisioner: "example.com/disk",
});

// A command that finds no cluster exits with 1, and one that does not know a flag with 64.
test.each([
  ["--version", "", 0],
  ["--help", "", 0],
  ["-h", "", 0],
  ["help", "", 0],
  ["no-such-command", "", 64],
  ["import --help", "", 0],
  ["import --file -", CLASS, 0],
  ["import fast -f -", CLASS, 0],
  ["import slow -f -", CLASS, 1],
  ["import --selector a=b --kubeconfig no-such-file --context c", "", 1],
  ["import -l a=b", "", 1],
  ["import --no-such-flag", "", 64],
  ["report -h", "", 0],
  ["report", DELETES, 0],
  ["report - --format markdown --id app --commit abc1234 --max-bytes 4000", DELETES, 0],
  ["report --format text", DELETES, 0],
  ["report --format json", DELETES, 0],
  ["report --pulumi-exit-code 0 --detailed-exitcode", UNCHANGED, 0],
  ["report --fail-on replace,data-loss", DELETES, 0],
  ["report --pulumi-exit-code 255", UNCHANGED, 1],
  ["report", "{", 1],
  ["report --detailed-exitcode", DELETES, 2],
  ["report --fail-on replace --fail-on delete", DELETES, 3],
  ["report --no-such-flag", UNCHANGED, 64],
  ["doctor --help", "", 0],
  ["doctor --json --namespace a --kubeconfig no-such-file --context c", "", 1],
  ["doctor -n a", "", 1],
  ["doctor --no-such-flag", "", 64],
])("kube-storage %s keeps its exit code (case %#)", async (line, input, code) => {
  expect(await cli(line.split(" "), input)).toMatchObject({ code });
});

test("report --format json keeps its keys", async () => {
  const { stdout } = await cli(["report", "--format", "json", "--commit", "abc1234"], DELETES);
  expect(JSON.parse(stdout)).toMatchObject({
    status: "changes",
    id: "app/test",
    marker: expect.stringContaining("app/test"),
    commit: "abc1234",
    counts: { delete: 1, replace: 0, update: 0, create: 0, adopt: 0, forget: 0, unprotect: 0, other: 0 },
    labels: ["changes", "delete"],
    errors: [],
    resources: [{ urn: bucket.urn, name: "logs", action: "delete", destructive: true, dataLoss: false, fields: [] }],
    drift: [],
    warnings: [],
  });
});

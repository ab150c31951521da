import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { cli, declaredIn, fixture, withFolder } from "../support/cli";

const fromText = (text: string | Buffer | Readable, ...args: string[]) => cli(["import", "-f", "-", ...args], text);
const head = "apiVersion: storage.k8s.io/v1\nkind: StorageClass\n";
const manifest = (name: string, rest = "") => `${head}metadata:\n  name: ${name}\nprovisioner: a.example.com\n${rest}`;
const object = (name: string, fields = {}, metadata = {}) => ({
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name, ...metadata },
  provisioner: "a.example.com",
  ...fields,
});
const namesIn = (result: { stdout: string }) => Object.keys(declaredIn(result.stdout));
const mixed = readFileSync(fixture("manifests/mixed.yaml"), "utf8");

describe("the module", () => {
  test("reads as a person would write it, without defaults or other kinds", async () => {
    const result = await fromText(mixed);
    expect(result.code).toBe(0);
    expect(result.stdout).toBe(`import { StorageClass } from "pulumi-kube-storage";

export const fast = new StorageClass("fast", {
  metadata: {
    labels: { tier: "fast" },
    annotations: { "storageclass.kubernetes.io/is-default-class": "false" },
  },
  provisioner: "disk.example.com",
  parameters: { "csi.storage.k8s.io/node-stage-secret-name": "\${pvc.name}", type: "ssd" },
  reclaimPolicy: "Retain",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
  mountOptions: ["noatime", "discard"],
  allowedTopologies: [
    {
      matchLabelExpressions: [
        { key: "topology.kubernetes.io/zone", values: ["north-a", "north-b"] },
      ],
    },
  ],
  adopt: true,
});

export const slow = new StorageClass("slow", {
  provisioner: "disk.example.com",
  adopt: true,
});
`);
  });

  test("turns the default-class annotation into isDefault, unless the beta one is there too", async () => {
    const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
    const both = { ...annotations, "storageclass.beta.kubernetes.io/is-default-class": "false" };
    const input = [object("a", {}, { annotations }), object("b", {}, { annotations: both })];
    expect(declaredIn((await fromText(JSON.stringify(input))).stdout)).toEqual({
      a: { provisioner: "a.example.com", isDefault: true, adopt: true },
      b: { provisioner: "a.example.com", metadata: { annotations: both }, adopt: true },
    });
  });

  test("gives back any keys and values unchanged", async () => {
    const awkward = fc.constantFrom("__proto__", "constructor", "${x}", "`", '"', "\\", "*/", "\u2028", "\n", "\u202e");
    const text = fc.oneof(awkward, fc.string({ unit: "binary", minLength: 1 }));
    const property = fc.asyncProperty(
      fc.array(fc.tuple(text, text), { minLength: 1 }),
      text,
      async (pairs, release) => {
        const parameters = Object.fromEntries(pairs);
        const annotations = { "meta.helm.sh/release-name": release };
        // With a UID it comes from a cluster, so that `${x}` is no placeholder.
        const json = JSON.stringify(object("a", { parameters }, { annotations, uid: "1" }));
        const ascii = json.replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
        const { a } = declaredIn((await fromText(ascii)).stdout);
        expect(Object.entries(a.parameters).sort()).toEqual(Object.entries(parameters).sort());
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test.each([
    ["Helm", { annotations: { "meta.helm.sh/release-name": "ebs" } }, 'release "ebs"'],
    ["Argo CD", { annotations: { "argocd.argoproj.io/tracking-id": "infra:a/b:c" } }, 'application "infra"'],
    ["Flux", { labels: { "kustomize.toolkit.fluxcd.io/name": "base" } }, 'Kustomization "base"'],
    ["Terraform", { managedFields: [{ manager: "HashiCorp" }] }, "state"],
    ["@pulumi/kubernetes", { managedFields: [{ manager: "pulumi-kubernetes-1a2b" }] }, "retainOnDelete"],
    ["The stack", { annotations: { "pulumi-kube-storage/stack": "shop/prod" } }, '"force"'],
  ])("points out %s in an exported class, and leaves its bookkeeping out", async (tool, metadata, detail) => {
    const result = await fromText(JSON.stringify(object("a", {}, { uid: "1", resourceVersion: "2", ...metadata })));
    expect(result.stdout).toContain(`// ${tool}`);
    expect(result.stderr).toContain(detail);
    expect(declaredIn(result.stdout).a).toEqual({ provisioner: "a.example.com", adopt: true });
  });

  test("marks the platform's own classes retainOnDelete", async () => {
    const result = await cli(["import", "--file", fixture("manifests/list.json")]);
    expect(declaredIn(result.stdout)["shared-files"].options).toEqual({ retainOnDelete: true });
  });

  test("takes what looks like a credential from secret configuration, and prints it nowhere", async () => {
    const rest =
      "parameters: {restuserkey: hunter2, url: 'https://me:hunter2@nas'}\nmountOptions: [ro, password=hunter2]";
    const result = await fromText(manifest("a", rest));
    expect(declaredIn(result.stdout).a).toMatchObject({
      parameters: { restuserkey: { secret: "aRestuserkey" }, url: { secret: "aUrl" } },
      mountOptions: ["ro", { secret: "a1" }],
    });
    expect(result.stderr).toContain("pulumi config set --secret aRestuserkey");
    expect(JSON.stringify(result)).not.toContain("hunter2");
  });
});

describe("manifests", () => {
  const utf16 = (text: string) => Buffer.from(text, "utf16le");
  test.each<[string, string | Buffer]>([
    ["a byte order mark", `\uFEFF${mixed}`],
    ["CRLF", mixed.replaceAll("\n", "\r\n")],
    ["UTF-16 from PowerShell", utf16(`\uFEFF${mixed.replaceAll("\n", "\r\n")}`)],
    ["big-endian UTF-16", utf16(`\uFEFF${mixed}`).swap16()],
    ["a replacement character in a comment", `# \uFFFD\n${mixed}`],
    ["a replacement character in UTF-16", utf16(`\uFEFF# \uFFFD\n${mixed}`)],
    ["a directive and an end marker", `%YAML 1.1\n---\n${mixed}...\n`],
    ["the same file twice, each with its mark", `\uFEFF${mixed}---\n\uFEFF${mixed}`],
  ])("with %s give the same module", async (_form, text) => {
    expect(await fromText(text)).toEqual(await fromText(mixed));
  });

  const [a, b] = [object("a"), object("b")];
  const bare = ({ kind: _kind, apiVersion: _apiVersion, ...rest }) => rest;
  test.each([
    ["a List", JSON.stringify({ kind: "List", items: [a, { kind: "List", items: [b] }] }, null, "\t")],
    ["the server's list", JSON.stringify({ ...a, kind: "StorageClassList", items: [a, b].map(bare) })],
    ["JSON lines", `${JSON.stringify(a)}\n${JSON.stringify(b)}\n`],
    ["JSON with escapes, joined", [{ ...a, parameters: { a: '"}\\' } }, b].map((one) => JSON.stringify(one)).join("")],
    ["JSON between separators", `${JSON.stringify(a)}\n---\n${JSON.stringify(b)}`],
  ])("are read from %s", async (_form, text) => {
    const result = await fromText(text);
    expect([result.code, namesIn(result)]).toEqual([0, ["a", "b"]]);
  });

  test("mean by unquoted values what kubectl does, with a warning where the spelling changes", async () => {
    const lines = [
      "a: true",
      "b: 3",
      "c: yes",
      "d: 0777",
      "e: 1.10",
      "f: 9007199254740993",
      "g: 2024-01-02",
      "h: 1:30",
    ];
    const result = await fromText(manifest("a", `parameters:\n  ${lines.join("\n  ")}\n  i:\n  j: "0777"`));
    expect(Object.values(declaredIn(result.stdout).a.parameters)).toEqual([
      "true",
      "3",
      "true",
      "511",
      "1.1",
      "9007199254740993",
      "2024-01-02",
      "1:30",
      "",
      "0777",
    ]);
    expect(result.stderr.match(/(?<=warning: <stdin>:)\d+|parameters\.\w/g)?.join(" ")).toBe(
      "9 parameters.c 10 parameters.d 11 parameters.e 15 parameters.i",
    );
  });

  test("get that warning for an item of a list, and for a value on a line of its own", async () => {
    const result = await fromText(manifest("a", "parameters:\n  a:\n    0777\nmountOptions:\n- 1.10\n- 3\n- 'yes'"));
    expect(result.stderr.match(/\S+(?= is unquoted)/g)).toEqual(["parameters.a", "mountOptions[0]"]);
  });

  test("may use anchors and merge keys", async () => {
    const text = `kind: List\nitems:\n- &a ${JSON.stringify(a)}\n- <<: *a\n  metadata: {name: b}\n`;
    expect(namesIn(await fromText(text))).toEqual(["a", "b"]);
  });

  test.each([
    ["a bad value", manifest("bad", "reclaimPolicy: Recycle"), /:12: StorageClass "bad": reclaimPolicy: must be/],
    ["a misspelt field", manifest("bad", "reclaimpolicy: Retain"), /:12: .*Did you mean "reclaimPolicy"/],
    ["one of our own arguments", manifest("bad", "cluster: {context: x}"), /:12: .*"cluster" is not a field/],
    ["a nested parameter", manifest("bad", "parameters:\n  a: b\n  c: {d: e}"), /:14: .*parameters.c: must be a/],
    ["no name", `${head}metadata: {generateName: x-}\nprovisioner: x`, /:9: .*metadata.name: is required/],
    ["a misspelt kind", manifest("bad").replace("StorageClass", "Storageclass"), /:8: .*kind: must be/],
    ["another version", manifest("bad").replace("/v1", "/v2"), /:7: .*apiVersion: must be/],
    ["broken YAML", manifest("bad", "parameters:\n  a: b\n c: hunter2"), /:14: is not valid YAML/],
    ["no-break spaces", manifest("bad").replaceAll(" ", "\u00a0"), /no-break spaces/],
    ["a Markdown fence", `\`\`\`yaml\n${manifest("bad")}\`\`\``, /Remove the Markdown fence/],
    ["a template", manifest("bad", "{{- if .Values.x }}\na: b"), /render it first/],
  ])("with %s are reported by line and cause, and the others are still printed", async (_fault, text, message) => {
    const result = await fromText(`${manifest("before")}---\n${text}\n---\n${manifest("after")}`);
    expect(result.stderr).toMatch(message);
    expect(result.stderr).not.toContain("hunter2");
    expect([result.code, namesIn(result)]).toEqual([1, ["before", "after"]]);
  });

  test("that give one name two meanings are an error that names both", async () => {
    const result = await fromText(`${manifest("a")}---\n${manifest("a", "reclaimPolicy: Retain")}`);
    expect(result.stderr).toContain('<stdin>:7: StorageClass "a" is also in <stdin>:1');
    expect(result.code).toBe(1);
  });

  test("are chosen by name, passing over the faults of the others", async () => {
    const text = `${manifest("fast")}---\n${manifest("bad", "x: y")}`;
    expect(await fromText(text, "fast")).toMatchObject({ code: 0, stdout: expect.stringContaining("fast") });
    expect(await fromText(text, "fsat", "fasst")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining('Class "fasst" in the input. Did you mean "fast"?'),
    });
  });

  test("are found in folders at any depth, and a missing file does not stop the rest", async () => {
    const files = { "b.YML": manifest("b"), "a/a.json": JSON.stringify(a), ".git/c.yaml": manifest("c"), "x.md": ":" };
    const result = await withFolder(files, (folder) => cli(["import", "-f", join(folder, "no.yaml"), "-f", folder]));
    expect(result.stderr.match(/error.*/g)).toEqual([expect.stringContaining("no.yaml: does not exist")]);
    expect(namesIn(result)).toEqual(["a", "b"]);
  });

  const laughs = Array.from({ length: 30 }, (_, i) => `l${i + 1}: &l${i + 1} [*l${i}, *l${i}, *l${i}]`).join("\n");
  const endless = () => Readable.from(Array(300).fill(Buffer.alloc(2 ** 20, " ")));
  test.each<[string, () => any, RegExp]>([
    ["no class", () => "kind: Pod", /Found no StorageClass/],
    ["another encoding", () => Buffer.from(manifest("a", "# caf\xe9\n"), "latin1"), />: is neither UTF-8 nor UTF-16/],
    ["UTF-16 that ends within a character", () => utf16(`\uFEFF${mixed}`).subarray(0, -1), /is neither UTF-8 nor/],
    ["UTF-16 that has no byte order mark", () => utf16(mixed), /:1: .* needs a byte order mark\. Save it as UTF-8/],
    ["UTF-32", () => utf16([...`\uFEFF${mixed}`, ""].join("\0")), /Save it as UTF-8/],
    ["a comment before JSON", () => "// note\n{}", /comment that JSON does not allow/],
    ["deep JSON", () => "[".repeat(1e6), /limit of 100 levels/],
    ["deep YAML", () => `a: ${"[".repeat(1e6)}`, /limit of 100 levels/],
    ["a circular alias", () => "a: &a [*a]", /limit of 100 levels/],
    ["aliases that multiply", () => `l0: &l0 ${"x".repeat(99)}\n${laughs}`, /aliases that expand past the limit/],
    ["too much YAML", () => `# ${"x".repeat(2 ** 25)}`, /limit of 32 MiB/],
    ["too much input", endless, /limit of 96 MiB/],
    ["a flat list", () => `a: [${"1,".repeat(1e6)}]`, /:1: .* limit of 1,000,000 keys and values in one document/],
    ["too many documents", () => "---\n".repeat(100_001), /limit of 100,000 documents/],
    ["too large a state", () => `{"lineage":[${"1,".repeat(2e6)}1]}`, /limit of 50,000 entries in one list/],
    [
      "too much in all classes",
      () =>
        Array.from({ length: 65 }, (_, i) => manifest(`c${i}`, `parameters: {a: ${"x".repeat(2 ** 17)}}`)).join(
          "\n---\n",
        ),
      /limit of 8 MiB together/,
    ],
  ])("with %s are refused", async (_what, input, message) => {
    expect(await fromText(input())).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  });
});

describe("a placeholder that another tool was to fill", () => {
  const withParameter = (value: string) => fromText(JSON.stringify(object("nas", { parameters: { server: value } })));

  test("is named with its line, and its class is left out", async () => {
    const nas = manifest(
      "nas",
      "parameters:\n  server: ${NAS_HOST}\n  subDir: $${pvc.metadata.name}/${pv.metadata.name}\n",
    );
    const result = await fromText(`${nas}---\n${manifest("fast")}`);
    expect([result.code, namesIn(result)]).toEqual([1, ["fast"]]);
    expect(result.stderr).toContain('<stdin>:7: StorageClass "nas": parameters.server: holds "${NAS_HOST}", which');
    expect(result.stderr).toContain(
      '<stdin>:8: StorageClass "nas": parameters.subDir: holds "$${pvc.metadata.name}", which',
    );
  });

  test.each(["$NAS_HOST", "$(NAS_HOST)", "${var.host}", "${PVC_NAME}", "{{ .Values.pvc }}", "<path:kv/nas#host>"])(
    "such as %s is named",
    async (text) => {
      expect(await withParameter(`//${text}/data`)).toMatchObject({ code: 1, stderr: expect.stringContaining(text) });
    },
  );

  test.each([
    ["a name", object("${NAME}")],
    ["a label", object("a", {}, { labels: { env: "${ENV}" } })],
    ["an annotation, where no driver looks", object("a", {}, { annotations: { a: "${pvc.name}" } })],
    ["a key", object("a", { parameters: { "${KEY}": "a" } })],
    ["a mount option", object("a", { mountOptions: ["uid=${UID}"] })],
    ["a reclaim policy", object("a", { reclaimPolicy: "${POLICY}" })],
    ["a zone", object("a", { allowedTopologies: [{ matchLabelExpressions: [{ key: "z", values: ["${ZONE}"] }] }] })],
  ])("is found in %s", async (_where, given) => {
    const { code, stderr } = await fromText(JSON.stringify(given));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: .*another tool was to fill in.*\n$/)]);
  });

  test.each(["${PASSWORD:=hunter2}", '{{ .Values.a | default "hunter2" }}', "ENC[AES256_GCM,data:hunter2,type:str]"])(
    "is named without the value in it (%#)",
    async (text) => {
      const { code, stderr } = await withParameter(text);
      expect([code, stderr.includes("hunter2")]).toEqual([1, false]);
    },
  );

  test.each([
    "${pvc.metadata.namespace}/${pvc.metadata.name}",
    "${pvc.annotations['example.com/key']}-${pv.name}",
    "${.PVC.namespace}/${.PV.name}",
    "${volumesnapshotcontent.name}",
    'team={{ .PVCNamespace | field "-" 0 }}',
    "{{ .PVC.Namespace }}/{{ .PVName }}",
    "//nas/share$",
    "pa$SWORD",
  ])("is not %s, which is the driver's", async (text) => {
    expect(declaredIn((await withParameter(text)).stdout).nas.parameters).toEqual({ server: text });
  });
});

describe("a file with several kinds of class", () => {
  const other = (apiVersion: string, kind: string, name: string, fields: object) =>
    JSON.stringify({ apiVersion, kind, metadata: { name }, ...fields });
  const snapshots = { driver: "a.example.com", deletionPolicy: "Retain" };
  const text = [
    JSON.stringify(object("fast")),
    other("storage.k8s.io/v1", "VolumeAttributesClass", "gold", {
      driverName: "a.example.com",
      parameters: { a: "b" },
    }),
    other("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", "nightly", snapshots),
    other("groupsnapshot.storage.k8s.io/v1beta1", "VolumeGroupSnapshotClass", "together", snapshots),
    other("networking.k8s.io/v1", "IngressClass", "web", {}),
  ].join("\n");
  const made = (stdout: string) => stdout.match(/(?<== new )\w+\("\w+/g);

  test("gives every kind that is known, and names the one that is not", async () => {
    const { code, stdout, stderr } = await fromText(text);
    expect(made(stdout)).toEqual(['StorageClass("fast', 'VolumeAttributesClass("gold', 'VolumeSnapshotClass("nightly']);
    expect(stderr).toMatch(/^warning: <stdin>:4: VolumeGroupSnapshotClass "together" is skipped.*\nnote: The module/);
    expect(code).toBe(0);
  });

  test("names a class whose kind is spelt beyond recognition", async () => {
    const result = await fromText(
      `${text}\n${JSON.stringify({ ...object("wide"), kind: "ＳｔｏｒａｇｅＣｌａｓｓ" })}`,
    );
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('"wide": kind: must be "StorageClass"') });
  });

  test("names what --kind leaves out", async () => {
    const { stdout, stderr } = await fromText(text, "--kind=vac");
    expect(made(stdout)).toEqual(['VolumeAttributesClass("gold']);
    expect(stderr.match(/"\w+"(?= is skipped, because --kind)/g)).toEqual(['"fast"', '"nightly"']);
  });
});

// Secrets, credentials that nobody marked, and the option hideDiffs.
import { edited, itemsOf, modelOf, previewWith, real, report, stepOf } from "../support/previews";

const update = stepOf("class-edits", "patched");

describe.each(["markdown", "text", "json"])("the %s", (format) => {
  const printed = async (input: object) => (await report(input, "--format", format)).stdout;

  test("holds no secret, no value under a credential's name, and no configuration", async () => {
    const wrapped = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", value: "hunter2" };
    const { config } = real("class-edits");
    const steps = [
      stepOf("class-edits", "secrets"),
      edited(update, { after: { parameters: { wrapped } } }),
      stepOf("etcd-edits", "env"),
    ];
    expect(Object.values(config)).toContain("hunter2");
    const text = await printed(previewWith(steps, { config, diagnostics: [{ severity: "info", message: "hunter2" }] }));
    expect(text).toMatch(/parameters\.becomes[\s\S]*ROOT_PASSWORD/);
    expect(text).not.toMatch(/hunter2|path\/to\/kubeconfig|__provider|provider-code|__context|__state/);
  });

  test.each(["class-edits", "refresh", "run-program", "refresh-only"])("of %s holds nothing hidden", async (name) => {
    expect(JSON.stringify(real(name))).toMatch(/password=hunter2.*unlisted-|unlisted-.*password=hunter2/);
    const text = await printed(real(name));
    expect(text).toMatch(/(password|secret-key)=\[secret\]/);
    expect(text).not.toMatch(/hunter2|swordfish|unlisted-/);
  });

  test.each([
    "https://admin:hunter2@nas.example.com",
    "smb://admin:a@b/hunter2@nas.example.com/share",
    "redis://:hunter2@cache",
    "https://hunter2@git.example.com",
    "admin:hunter2@tcp(db:3306)/shop",
    "--secret-key=hunter2",
    "--verbose --api-key hunter2 --other",
    "--user=root:hunter2",
    "username=admin,password=a,hunter2,vers=3",
    "options=pass=hunter2",
    "name=admin,secret=hunter2==",
    'password="two hunter2"',
    "AccountName=a;AccountKey=hunter2",
    "https://example.com/?sv=1&sig=hunter2",
    '{"user":"admin","password":"two hunter2"}',
    "user: admin\npassword: hunter2\n",
    "Authorization: Bearer hunter2",
    ["-----BEGIN", "PRIVATE KEY-----\nhunter2\n"].join(" "),
  ])("masks %j in fields, drift, notes, warnings and errors", async (value) => {
    const changes = { mountOptions: [value], incomplete: value };
    const steps = [{ ...update, op: "refresh" }, edited(update, { before: changes })];
    const diagnostics = ["error", "warning"].map((severity) => ({ severity, message: `It says ${value}` }));
    for (const input of [previewWith(steps), previewWith([], { diagnostics })]) {
      const text = await printed(input);
      expect(text).toMatch(/\[secret\\?\]/);
      expect(text).not.toContain("hunter2");
    }
  });
});

test("a credential is masked after its flag in a list, and where a message quotes it alone", async () => {
  const step = edited(update, { after: { mountOptions: ["--password", "hunter2", "ro"] } });
  const diagnostics = [{ severity: "error", message: 'Invalid value: "hunter2"' }];
  const { resources, errors } = await modelOf(previewWith([step], { diagnostics }));
  expect(resources[0].fields.at(-1).after).toEqual(["--password", "[secret]", "ro"]);
  expect(errors).toEqual([{ text: 'Invalid value: "[hidden]"' }]);
});

test("what only looks like a credential stays readable", async () => {
  const mountOptions = [
    "https://nas.example.com:8443/a@b",
    "example.com/etcd:v3.5.21@sha256:0123",
    "etcd:v3@sha256:0123",
    "secretName=ceph,bypass=true",
    "parameters.password: must be a string.",
    "admin@example.com",
  ];
  const [{ fields }] = await itemsOf(previewWith([edited(update, { after: { mountOptions } })]), "patched");
  expect(fields.at(-1).after).toEqual(mountOptions);
});

test("the rest of a value stays readable, and a change of its credential alone is named", async () => {
  const { stdout } = await report(previewWith([stepOf("class-edits", "inside")]), "--format=text");
  expect(stdout).toContain('parameters.endpoint: unset → "https://admin:[secret]@nas.example.com"');
  expect(stdout).toContain("mountOptions (a hidden value changes)");
});

test("hideDiffs hides the values at its paths, and no others", async () => {
  const [{ fields }] = await itemsOf(real("class-edits"), "hidden");
  expect(fields).toMatchObject([
    { path: "parameters.share", before: "[secret]", after: "[secret]" },
    { path: "parameters.type", before: "a", after: "b" },
    { path: "mountOptions", after: "[secret]" },
  ]);
});

// Declares each case twice: with arguments left out, and with each of those a promise of nothing, for which the SDK
// makes the output itself. It writes all that can be seen of both sets of outputs to `seen.json`.
const { writeFileSync } = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const { StorageClass } = require("pulumi-kube-storage");
const { outputs, expansion } = require("./program.json");

const echo = { create: async (inputs) => ({ id: "late", outs: { ...inputs, result: "late" } }) };
const late = new pulumi.dynamic.Resource(echo, "late", { result: undefined }).result;
const adding = (added) => ({ transforms: [({ props, opts }) => ({ props: { ...props, ...added }, opts })] });
const CASES = {
  plain: {},
  hidden: { additionalSecretOutputs: ["reclaimPolicy"] },
  secret: adding({ parameters: { key: pulumi.secret("hush") } }),
  unknown: adding({ parameters: { known: "yes", late } }),
  ignored: { ...adding({ mountOptions: expansion ? undefined : ["ro"] }), ignoreChanges: ["mountOptions"] },
};

async function look(resource, key) {
  const output = resource[key];
  const value = await output.promise(true);
  return {
    value: JSON.stringify(value ?? null).replaceAll(resource.__name, "NAME"),
    isKnown: await output.isKnown,
    isSecret: Boolean(await output.isSecret),
    dependsOnIt: output.resources().has(resource) && (await output.allResources()).has(resource),
  };
}

const seen = { ours: {}, sdk: {} };
for (const [maker, absent] of Object.entries({ ours: undefined, sdk: Promise.resolve(undefined) })) {
  for (const [name, options] of Object.entries(CASES)) {
    const args = Object.fromEntries(outputs.map((key) => [key, absent]));
    const given = { provisioner: "example.com/disk", allowVolumeExpansion: expansion, metadata: undefined };
    const resource = new StorageClass(`${pulumi.getProject()}-${maker}-${name}`, { ...args, ...given }, options);
    for (const key of outputs) look(resource, key).then((result) => (seen[maker][`${name}.${key}`] = result));
    exports[`${maker}-${name}`] = resource;
  }
}

// A provider's closure is serialised, and reads the output that it has captured in another process.
const captured = exports["ours-plain"];
const reader = { create: async () => ({ id: "reader", outs: { policy: captured.reclaimPolicy.get() } }) };
exports.captured = new pulumi.dynamic.Resource(reader, "reader", { policy: undefined }).policy;

process.on("exit", () => writeFileSync("seen.json", JSON.stringify(seen)));

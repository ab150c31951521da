// The Pulumi program of every engine test. It declares what `program.json` describes; see description.ts.
const { createHash } = require("node:crypto");
const pulumi = require("@pulumi/pulumi");

const throwAway = {
  create: async (inputs) => ({ id: String(Math.random()), outs: { ...inputs, result: inputs.value ?? null } }),
  diff: async (_id, olds, news) => {
    const replaces = Object.keys(news).filter((key) => JSON.stringify(olds[key]) !== JSON.stringify(news[key]));
    return { changes: replaces.length > 0, replaces };
  },
};

const resources = new Map();

function lateValue(value) {
  const name = `late-${createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12)}`;
  if (!resources.has(name)) {
    resources.set(name, new pulumi.dynamic.Resource(throwAway, name, { result: undefined }, {}, "test", "Late"));
  }
  return resources.get(name).result.apply(() => value);
}

function resolve(value) {
  if (Array.isArray(value)) return value.map(resolve);
  if (value === null || typeof value !== "object") return value;
  if ("$ref" in value) return resources.get(value.$ref[0])[value.$ref[1]];
  if ("$secret" in value) return pulumi.secret(resolve(value.$secret));
  if ("$unknown" in value) return lateValue(value.$unknown);
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, resolve(part)]));
}

function declare(type, name, args, options) {
  if (type === "Dependent") return new pulumi.dynamic.Resource(throwAway, name, args, options, "test", type);
  if (type === "Component") return new pulumi.ComponentResource("test:index:Component", name, {}, options);
  return new (require("pulumi-kube-storage")[type])(name, args, options);
}

for (const [name, { type, args = {}, options = {} }] of Object.entries(require("./program.json"))) {
  const dependsOn = options.dependsOn?.map((other) => resources.get(other));
  resources.set(
    name,
    declare(type, name, resolve(args), { ...options, dependsOn, parent: resources.get(options.parent) }),
  );
}

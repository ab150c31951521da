// Programs as JavaScript, for what a description cannot hold: transformations, hooks and providers.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Stack } from "./engine";
import { PROVISIONER } from "./storage-class";

const PRELUDE = `const pulumi = require("@pulumi/pulumi");
const { EtcdCluster, EtcdLockserver, StorageClass, VitessLockserver } = require("pulumi-kube-storage");
const provisioner = "${PROVISIONER}";
const group = (name, options) => new pulumi.ComponentResource("test:index:Group", name, {}, options);
const replacedOnChange = {
  create: async (inputs) => ({ id: String(Math.random()), outs: inputs }),
  diff: async (_id, olds, news) => (olds.value === news.value ? { changes: false } : { changes: true, replaces: ["value"] }),
};
// Another provider's resource. Like a claim, it is replaced when its value changes or is unknown.
const other = (name, value, options) => new pulumi.dynamic.Resource(replacedOnChange, name, { value }, options, "test", "Other");
`;

/** Makes `source` the stack's program, and returns the stack. It can use the names in the prelude. */
export function withSource(stack: Stack, source: string) {
  writeFileSync(join(stack.dir, "index.js"), PRELUDE + source);
  return stack;
}

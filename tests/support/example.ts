import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ModuleKind, transpile } from "typescript";
import type { Stack } from "./engine";

/** Makes an example the stack's program, with the given configuration. */
export function useExample(stack: Stack, example: string, config: Record<string, string>) {
  const source = readFileSync(join(__dirname, "../../examples", example, "index.ts"), "utf8");
  writeFileSync(join(stack.dir, "index.js"), transpile(source, { module: ModuleKind.CommonJS }));
  const project = JSON.parse(readFileSync(join(stack.dir, "Pulumi.yaml"), "utf8"));
  writeFileSync(join(stack.dir, "Pulumi.yaml"), JSON.stringify({ ...project, config }));
}

// Times `kube-storage import` and `kube-storage report` on many classes.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Kube } from "../kube";
import { markdownTable } from "../markdown";
import type { SandboxInfo } from "../sandbox";
import { root } from "../sandbox/root";
import { measure, median, run } from "./measure";
import { type PulumiTool, pulumiTool } from "./pulumi";
import { sampleClasses } from "./speed";

const SIZES = [500, 2500, 5000];
const WRITERS = 16;

interface Preview {
  steps: { op: string }[];
  diagnostics?: object[];
}

/** A real preview that replaces one class. Pulumi itself needs minutes for 5,000, so its step is repeated. */
async function replacement(tool: PulumiTool): Promise<Preview> {
  const classes = sampleClasses(1, false);
  tool.declare(classes);
  await run(tool.command("apply"));
  tool.declare(JSON.parse(JSON.stringify(classes).replace("gp3", "io2")));
  const preview = JSON.parse(await tool.previewJson()) as Preview;
  await run(tool.command("destroy"));
  return preview;
}

function repeated(preview: Preview, size: number): object {
  const copies = (items: object[]): unknown[] =>
    Array.from({ length: size }, (_, i) =>
      JSON.parse(JSON.stringify(items).replaceAll("class-0", `class-${i}`)),
    ).flat();
  const steps = copies(preview.steps.filter(({ op }) => op === "replace"));
  return { ...preview, steps, diagnostics: copies(preview.diagnostics ?? []), changeSummary: { replace: size } };
}

export async function commandTable(sandbox: SandboxInfo, kube: Kube, runs: number): Promise<string> {
  const preview = await replacement(await pulumiTool(sandbox, "kube-storage"));
  const rows: string[][] = [];
  let created = 0;
  for (const size of SIZES) {
    process.stderr.write(`${size} classes: import and report\n`);
    const classes = Object.values(sampleClasses(size, true));
    const waiting = classes.slice(created);
    const writer = async (): Promise<void> => {
      for (let next = waiting.pop(); next; next = waiting.pop()) await kube.create("StorageClass", next);
    };
    await Promise.all(Array.from({ length: WRITERS }, writer));
    created = size;
    const documents = classes.map((spec) =>
      stringify({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", ...spec }),
    );
    writeFileSync(join(sandbox.dir, "classes.yaml"), documents.join("---\n"));
    writeFileSync(join(sandbox.dir, "preview.json"), JSON.stringify(repeated(preview, size), undefined, 4));
    const cells = [String(size)];
    for (const args of [
      ["import"],
      ["import", "--file", "classes.yaml"],
      ["report", "preview.json", "--fail-on", "none"],
    ]) {
      const command = {
        argv: [process.execPath, join(root, "dist/cli/entry/main.js"), ...args],
        cwd: sandbox.dir,
        env: sandbox.env,
      };
      const seconds: number[] = [];
      while (seconds.length < runs) seconds.push((await measure(kube, command)).seconds);
      cells.push(median(seconds).toFixed(2));
    }
    rows.push(cells);
  }
  return markdownTable(["Classes", "`import`, s", "`import --file`, s", "`report`, s"], rows);
}

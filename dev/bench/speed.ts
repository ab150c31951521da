// Times each tool through the life of a stack of classes.

import type { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { type Measurement, measure, median, withSpread } from "./measure";
import { ROLES } from "./processes";
import type { Action, Classes, Tool } from "./tool";

interface Step {
  title: string;
  action: Action;
  expansion: boolean;
  /** The most that this package may take, as a multiple of the floor's wall time. */
  target: number;
  repeats: number;
}

/** The samples of one step at one size, by tool. The first tool is this package, and the second is the floor. */
interface Result {
  size: number;
  step: Step;
  byTool: Measurement[][];
}

// Previews are cheap to repeat, and their target is closer to the floor than one sample's noise.
const STEPS: Step[] = [
  { title: "create", action: "apply", expansion: false, target: 1.1, repeats: 1 },
  { title: "preview", action: "preview", expansion: false, target: 1.05, repeats: 2 },
  { title: "preview, refresh", action: "refresh", expansion: false, target: 1.15, repeats: 2 },
  { title: "update", action: "apply", expansion: true, target: 1.1, repeats: 1 },
  { title: "destroy", action: "destroy", expansion: true, target: 1.1, repeats: 1 },
];

export function sampleClasses(size: number, allowVolumeExpansion: boolean, prefix = "class"): Classes {
  const names = Array.from({ length: size }, (_, i) => `${prefix}-${i}`);
  const fields = {
    provisioner: "ebs.csi.aws.com",
    parameters: { type: "gp3", encrypted: "true" },
    allowVolumeExpansion,
  };
  return Object.fromEntries(names.map((name) => [name, { metadata: { name, labels: { tier: "fast" } }, ...fields }]));
}

/** The tools take turns at every command, and start in rotation, so that a change in the load meets them all. */
async function measureSize(kube: Kube, tools: Tool[], size: number, runs: number): Promise<Result[]> {
  const results = STEPS.map((step): Result => ({ size, step, byTool: tools.map(() => []) }));
  for (let run = 0; run < runs; run++) {
    for (const { step, byTool } of results) {
      process.stderr.write(`${size} classes, run ${run + 1} of ${runs}: ${step.title}\n`);
      for (let turn = 0; turn < step.repeats * tools.length; turn++) {
        const index = (run + turn) % tools.length;
        const tool = tools[index] as Tool;
        tool.declare(sampleClasses(size, step.expansion, `tool${index}`));
        byTool[index]?.push(await measure(kube, tool.command(step.action)));
      }
    }
  }
  return results;
}

const wall = ({ seconds }: Measurement): number => seconds;

/** The median of the ratios between samples that were taken one after the other. */
function ratio(ours: Measurement[], theirs: Measurement[]): number {
  return median(ours.map((sample, index) => wall(sample) / wall(theirs[index] as Measurement)));
}

function timeTable(names: string[], results: Result[]): string {
  const rows = results.map(({ size, step, byTool }) => {
    const [ours = [], ...others] = byTool;
    const ratios = others.map((theirs, index) => {
      const value = ratio(ours, theirs);
      const limit = { floor: step.target, "pulumi-kubernetes": 1 }[names[index + 1] ?? ""] ?? Infinity;
      return value > limit ? `**${value.toFixed(2)}**` : value.toFixed(2);
    });
    return [String(size), step.title, ...byTool.map((samples) => withSpread(samples.map(wall))), ...ratios];
  });
  const header = [...names.map((name) => `${name}, s`), ...names.slice(1).map((name) => `÷ ${name}`)];
  return markdownTable(["Classes", "Operation", ...header], rows);
}

function profileTable(results: Result[]): string {
  const rows = results.map(({ size, step, byTool }) => {
    const each = (figure: (samples: Measurement[]) => string): string => byTool.map(figure).join(" / ");
    return [
      String(size),
      step.title,
      ...ROLES.map((role) => each((samples) => median(samples.map((sample) => sample.cpu[role])).toFixed(1))),
      each((samples) => median(samples.map(({ requests }) => requests)).toFixed(0)),
      each((samples) => Math.max(...samples.map(({ megabytes }) => megabytes)).toFixed(0)),
    ];
  });
  return markdownTable(["Classes", "Operation", "Engine", "Program", "Provider", "Requests", "Peak MB"], rows);
}

/** Wall time, and where the processor time goes. A bold ratio misses its target. */
export async function speedTables(kube: Kube, tools: Tool[], sizes: number[], runs: number): Promise<string> {
  const results: Result[] = [];
  for (const size of sizes) results.push(...(await measureSize(kube, tools, size, runs)));
  const names = tools.map(({ name }) => name);
  return `${timeTable(names, results)}\n\n${profileTable(results)}`;
}

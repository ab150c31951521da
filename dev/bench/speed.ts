import type { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { type Measurement, measure, median } from "./measure";
import type { Action, Classes, Tool } from "./tool";

interface Step {
  title: string;
  action: Action;
  expansion: boolean;
  /** The most seconds that meet the target, given the floor's. */
  target(floor: number): number;
}

/** Previews are cheap to repeat, and their target is closer to the floor than one sample's noise. */
const PREVIEWS_PER_RUN = 3;

const writeTarget = (floor: number): number => Math.max(floor + 0.7, floor * 1.1);

const STEPS: Step[] = [
  { title: "create", action: "apply", expansion: false, target: writeTarget },
  { title: "preview", action: "preview", expansion: false, target: (floor) => floor * 1.05 },
  {
    title: "preview, refresh",
    action: "refresh",
    expansion: false,
    target: (floor) => Math.max(floor + 0.7, floor * 1.15),
  },
  { title: "update", action: "apply", expansion: true, target: writeTarget },
  { title: "destroy", action: "destroy", expansion: true, target: writeTarget },
];

export function sampleClasses(size: number, allowVolumeExpansion: boolean): Classes {
  const names = Array.from({ length: size }, (_, i) => `class-${i}`);
  const fields = {
    provisioner: "ebs.csi.aws.com",
    parameters: { type: "gp3", encrypted: "true" },
    allowVolumeExpansion,
  };
  return Object.fromEntries(names.map((name) => [name, { metadata: { name, labels: { tier: "fast" } }, ...fields }]));
}

/** The tools take turns within each run, so that a change in the machine's load meets them all. */
export async function speedTable(
  kube: Kube,
  tools: [ours: Tool, floor: Tool, peer: Tool],
  sizes: number[],
  runs: number,
): Promise<string> {
  const rows: string[][] = [];
  for (const size of sizes) {
    const samples = STEPS.map(() => tools.map((): Measurement[] => []));
    for (let run = 1; run <= runs; run++) {
      for (const [t, tool] of tools.entries()) {
        process.stderr.write(`${size} classes, run ${run} of ${runs}: ${tool.name}\n`);
        for (const [s, step] of STEPS.entries()) {
          tool.declare(sampleClasses(size, step.expansion));
          const repeats = step.action === "preview" || step.action === "refresh" ? PREVIEWS_PER_RUN : 1;
          for (let i = 0; i < repeats; i++) samples[s]?.[t]?.push(await measure(kube, tool.command(step.action)));
        }
      }
    }
    rows.push(...STEPS.map((step, s) => row(size, step, samples[s] ?? [])));
  }
  const names = tools.map(({ name }) => name);
  return markdownTable(
    ["Classes", "Operation", ...names.map((name) => `${name}, s`), "Target, s", "Met", "Requests", "Peak MB"],
    rows,
  );
}

function row(size: number, step: Step, byTool: Measurement[][]): string[] {
  const seconds = byTool.map((samples) => median(samples.map((sample) => sample.seconds)));
  const [ours = 0, floor = 0] = seconds;
  const requests = byTool.map((samples) => median(samples.map((sample) => sample.requests)));
  const peaks = byTool.map((samples) => Math.round(Math.max(...samples.map((sample) => sample.megabytes))));
  const times = [...seconds, step.target(floor)].map((time) => time.toFixed(2));
  return [
    String(size),
    step.title,
    ...times,
    ours <= step.target(floor) ? "yes" : "**no**",
    requests.join(" / "),
    peaks.join(" / "),
  ];
}

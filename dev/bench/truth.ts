// Changes each field alone under each tool, and sees whether the plan was true.

import { isDeepStrictEqual } from "node:util";
import type { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { run } from "./measure";
import { type Classes, type ClassSpec, PLAN_FAILS, type Tool } from "./tool";

const zones = (zone: string): ClassSpec["allowedTopologies"] => [
  { matchLabelExpressions: [{ key: "topology.kubernetes.io/zone", values: [zone] }] },
];

function base(name: string): ClassSpec {
  return {
    metadata: { name, labels: { tier: "slow" }, annotations: { team: "a" } },
    provisioner: "ebs.csi.aws.com",
    parameters: { type: "gp2" },
    reclaimPolicy: "Delete",
    volumeBindingMode: "Immediate",
    allowVolumeExpansion: false,
    mountOptions: ["noatime"],
    allowedTopologies: zones("a"),
  };
}

const EDITS: Record<string, (spec: ClassSpec) => Partial<ClassSpec>> = {
  name: ({ metadata }) => ({ metadata: { ...metadata, name: "renamed" } }),
  labels: ({ metadata }) => ({ metadata: { ...metadata, labels: { tier: "fast" } } }),
  annotations: ({ metadata }) => ({ metadata: { ...metadata, annotations: { team: "b" } } }),
  provisioner: () => ({ provisioner: "efs.csi.aws.com" }),
  parameters: () => ({ parameters: { type: "gp3" } }),
  reclaimPolicy: () => ({ reclaimPolicy: "Retain" }),
  volumeBindingMode: () => ({ volumeBindingMode: "WaitForFirstConsumer" }),
  allowVolumeExpansion: () => ({ allowVolumeExpansion: true }),
  mountOptions: () => ({ mountOptions: ["discard"] }),
  allowedTopologies: () => ({ allowedTopologies: zones("b") }),
};

const FIELDS = Object.keys(EDITS);

function classes(edited: readonly string[]): Classes {
  const entries = Object.entries(EDITS).map(([field, edit]) => {
    const spec = base(field.toLowerCase());
    return [field, edited.includes(field) ? { ...spec, ...edit(spec) } : spec];
  });
  return Object.fromEntries(entries);
}

async function isLive(kube: Kube, { metadata, ...fields }: ClassSpec): Promise<boolean> {
  const live = await kube.find("StorageClass", metadata.name);
  const holds = (actual: object | undefined, wanted: object | undefined): boolean =>
    isDeepStrictEqual({ ...actual, ...wanted }, { ...actual });
  return (
    holds({ allowVolumeExpansion: false, ...live }, fields) &&
    holds(live?.metadata?.labels, metadata.labels) &&
    holds(live?.metadata?.annotations, metadata.annotations)
  );
}

/** Takes back each edit on which the plan fails, so that the others can still be judged. */
async function planEdits(tool: Tool, fields: readonly string[]): Promise<Record<string, string>> {
  tool.declare(classes(fields));
  const planned = await tool.plan();
  const failed = fields.filter((field) => planned[field] === PLAN_FAILS);
  if (failed.length === 0) return planned;
  return {
    ...(await planEdits(
      tool,
      fields.filter((field) => !failed.includes(field)),
    )),
    ...planned,
  };
}

export async function truthTable(kube: Kube, tools: Tool[]): Promise<string> {
  const rows = new Map(FIELDS.map((field) => [field, [`\`${field}\``]]));
  const answer = (good: boolean): string => (good ? "yes" : "**no**");
  for (const tool of tools) {
    tool.declare(classes([]));
    await run(tool.command("apply"));
    const planned = await planEdits(tool, FIELDS);
    await run(tool.command("apply"));
    const next = await tool.plan();
    for (const [field, spec] of Object.entries(classes(FIELDS))) {
      const fails = planned[field] === PLAN_FAILS;
      const plan = fails ? "**fails**" : (planned[field] ?? "nothing");
      rows.get(field)?.push(plan, answer(await isLive(kube, spec)), answer(!fails && next[field] === undefined));
    }
    await run(tool.command("destroy"));
  }
  return markdownTable(
    ["Field", ...tools.flatMap(({ name }) => [`${name} plans`, "Applied", "Next plan empty"])],
    [...rows.values()],
  );
}

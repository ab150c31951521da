// Changes each field alone under each tool, and sees whether the plan was true.

import { isDeepStrictEqual } from "node:util";
import type { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { run } from "./measure";
import type { Classes, ClassSpec, Tool } from "./tool";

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

function classes(edited: boolean): Classes {
  const entries = Object.entries(EDITS).map(([field, edit]) => {
    const spec = base(field.toLowerCase());
    return [field, edited ? { ...spec, ...edit(spec) } : spec];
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

export async function truthTable(kube: Kube, tools: Tool[]): Promise<string> {
  const rows = new Map(Object.keys(EDITS).map((field) => [field, [`\`${field}\``]]));
  const answer = (good: boolean): string => (good ? "yes" : "**no**");
  for (const tool of tools) {
    tool.declare(classes(false));
    await run(tool.command("apply"));
    tool.declare(classes(true));
    const planned = await tool.plan();
    await run(tool.command("apply"));
    const next = await tool.plan();
    for (const [field, spec] of Object.entries(classes(true))) {
      rows
        .get(field)
        ?.push(planned[field] ?? "nothing", answer(await isLive(kube, spec)), answer(next[field] === undefined));
    }
    await run(tool.command("destroy"));
  }
  return markdownTable(
    ["Field", ...tools.flatMap(({ name }) => [`${name} plans`, "Applied", "Next plan empty"])],
    [...rows.values()],
  );
}

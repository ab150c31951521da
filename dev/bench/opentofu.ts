import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxInfo } from "../sandbox";
import { installTools } from "../sandbox/conda";
import { type Command, run } from "./measure";
import type { Action, ClassSpec, Tool } from "./tool";

const PROVIDER_VERSION = "3.1.0";

const ARGUMENTS: Record<Action, string[]> = {
  apply: ["apply", "-auto-approve"],
  preview: ["plan", "-refresh=false", "-detailed-exitcode"],
  refresh: ["plan", "-detailed-exitcode"],
  destroy: ["destroy", "-auto-approve"],
};

function resourceOf(spec: ClassSpec): object {
  return {
    metadata: spec.metadata,
    storage_provisioner: spec.provisioner,
    parameters: spec.parameters,
    reclaim_policy: spec.reclaimPolicy,
    volume_binding_mode: spec.volumeBindingMode,
    allow_volume_expansion: spec.allowVolumeExpansion,
    mount_options: spec.mountOptions,
    allowed_topologies: spec.allowedTopologies?.map((term) => ({
      match_label_expressions: term.matchLabelExpressions,
    })),
  };
}

export async function openTofuTool(sandbox: SandboxInfo): Promise<Tool> {
  const program = join(await installTools(["opentofu=1.11"]), "tofu");
  const plugins = join(await installTools([`terraform-provider-kubernetes=${PROVIDER_VERSION}`]), "../plugins");
  const cwd = mkdtempSync(join(sandbox.dir, "bench-"));
  const tofu = (...args: string[]): Command => ({
    argv: [program, ...args],
    cwd,
    env: { ...sandbox.env, TF_INPUT: "0" },
  });
  const kubernetes = { source: "registry.terraform.io/hashicorp/kubernetes", version: PROVIDER_VERSION };
  const setup = {
    terraform: { required_providers: { kubernetes } },
    provider: { kubernetes: { config_path: sandbox.kubeconfig } },
  };
  writeFileSync(join(cwd, "setup.tf.json"), JSON.stringify(setup));
  // With a plugin folder, nothing is downloaded.
  await run(tofu("init", `-plugin-dir=${plugins}`));
  return {
    name: "OpenTofu",
    declare(classes) {
      const resources = Object.fromEntries(Object.entries(classes).map(([name, spec]) => [name, resourceOf(spec)]));
      writeFileSync(
        join(cwd, "main.tf.json"),
        JSON.stringify({ resource: { kubernetes_storage_class_v1: resources } }),
      );
    },
    command: (action) => tofu(...ARGUMENTS[action]),
    async plan() {
      await run(tofu("plan", "-out=plan"));
      const plan = JSON.parse(await run(tofu("show", "-json", "plan"))) as {
        resource_changes: { name: string; change: { actions: string[] } }[];
      };
      const actions = plan.resource_changes.map(({ name, change: { actions } }) => [
        name,
        actions.length > 1 ? "replace" : actions[0],
      ]);
      return Object.fromEntries(actions.filter(([, action]) => action !== "no-op"));
    },
  };
}

// The nightly drift check, for a stack that a `Driver` runs.
import { cli } from "../support/cli";
import type { RunOptions } from "../support/description";
import { Driver } from "../support/driver";

/**
 * The exit code of the gate on `pulumi refresh --preview-only --json`. As under a current engine, no step shows what was
 * read: only the provider's messages and the summary do.
 */
export async function driftGate(stack: Driver, options: RunOptions) {
  const { platform, project, env, entries } = stack;
  const { ok, drift, messages } = await new Driver({ platform, project, env, entries }).refresh(options);
  const steps = entries.map((entry) => {
    const state = stack.shown(entry);
    const isGone = drift[entry.name] === "deleted";
    return { op: isGone ? "delete" : "refresh", urn: state.urn, oldState: state, newState: isGone ? undefined : state };
  });
  const root = { op: "refresh", urn: `urn:pulumi:test::${project}::pulumi:pulumi:Stack::${project}-test` };
  const diagnostics = messages.map(({ resource, severity, text }) => ({
    urn: stack.urn({ type: entries[0].type, name: resource }),
    severity,
    message: severity === "info" ? `${text}\n` : `${severity}: ${text}\n`,
  }));
  const deleted = steps.filter(({ op }) => op === "delete").length;
  const changeSummary = ok ? { delete: deleted, update: Object.keys(drift).length - deleted } : undefined;
  const document = JSON.stringify({ steps: [root, ...steps], diagnostics, changeSummary });
  return (await cli(["report", "--fail-on", "drift"], document)).code;
}

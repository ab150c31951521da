import type { Deletion } from "./gate";
import type { ApiType } from "./objects";
import type { DryRun } from "./step";

export type Finding =
  /** A `refusal` fails the preview and the operation. */
  | { severity: "refusal" | "warning" | "info"; text: string }
  /** An `obstacle` fails the operation before its first write, but is only a warning in a preview. */
  | {
      severity: "obstacle";
      text: string;
      /** What the preview adds to the text. */
      outlook: string;
      /** The obstacle is expected to go away during this update, so the preview is silent and the operation waits. */
      passing?: boolean;
    };

/** Verbs on one kind, in the resource's namespace unless it says otherwise. */
export interface Permission {
  type: ApiType;
  subresource?: string;
  verbs: readonly string[];
  isClusterWide?: boolean;
  /** A sentence on how to do without it. */
  alternative?: string;
}

export const WRITING = ["create", "patch", "delete"] as const;

export interface Plan {
  findings: Finding[];
  /** Everything with data that the operation may delete. The loop refuses any other such delete. */
  deletes?: Deletion[];
  /** The operation is refused before its first write unless the credentials have all of these. */
  needs?: Permission[];
  /** The objects exist and are taken over. */
  adopts?: boolean;
  /** The live objects cannot be changed in place. */
  replaces?: boolean;
  /** The writes that a preview tries with a dry run. */
  dryRuns?: DryRun[];
  /** The operation repeats the dry runs before its first write, because a refusal halfway through would do harm. */
  dryRunsFirst?: boolean;
}

export const refusal = (text: string): Finding => ({ severity: "refusal", text });
export const warning = (text: string): Finding => ({ severity: "warning", text });
export const info = (text: string): Finding => ({ severity: "info", text });

/** A problem that another resource in the same program may still fix. */
export function obstacle(text: string, passing = false): Finding {
  const outlook = "Unless this update puts that right, it fails before writing anything.";
  return { severity: "obstacle", text, outlook, passing };
}

export function isRefused(findings: readonly Finding[]): boolean {
  return findings.some(({ severity }) => severity === "refusal");
}

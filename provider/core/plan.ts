import type { Write } from "./step";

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

export interface Plan {
  findings: Finding[];
  /** The objects exist and are taken over. */
  adopts?: boolean;
  /** The live objects cannot be changed in place. */
  replaces?: boolean;
  /** The writes that a preview tries with a dry run. */
  dryRuns?: Write[];
  /** The operation repeats the dry runs before its first write, because a refusal halfway through would do harm. */
  dryRunsFirst?: boolean;
  /** The warning to give if the credentials do not permit the dry runs. */
  withoutDryRun?: string;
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

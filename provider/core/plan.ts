import type { Write } from "./step";

export type Finding =
  /** A `refusal` fails the preview and the operation. */
  | { severity: "refusal" | "warning" | "info"; text: string }
  /** It fails the operation before the first write, but only warns in a preview. */
  | {
      severity: "obstacle";
      text: string;
      /** What the preview adds to the text. */
      outlook: string;
      /** Another resource of this update removes it, so the preview is silent and the operation waits for that. */
      passing?: boolean;
    };

export interface Plan {
  findings: Finding[];
  /** The objects exist and are taken over. */
  adopts?: boolean;
  /** The live objects cannot be changed in place. */
  replaces?: boolean;
  /** The writes that a preview tries with a dry run. */
  rehearsals?: Write[];
  /** The operation tries them too before its first write, because a refusal halfway would do harm. */
  rehearseFirst?: boolean;
  /** What a preview warns of when it may not try them. */
  unrehearsed?: string;
}

export const refusal = (text: string): Finding => ({ severity: "refusal", text });
export const warning = (text: string): Finding => ({ severity: "warning", text });
export const info = (text: string): Finding => ({ severity: "info", text });

/** A problem that the same program may still put right. */
export function obstacle(text: string, passing = false): Finding {
  const outlook = "Unless this update puts that right, it fails before writing anything.";
  return { severity: "obstacle", text, outlook, passing };
}

export function isRefused(findings: readonly Finding[]): boolean {
  return findings.some(({ severity }) => severity === "refusal");
}

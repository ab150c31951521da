/** Something wrong with an input. The message gives the fix, and never the value, which may be a secret. */
export interface Fault {
  path: string;
  message: string;
}

export function describeFault({ path, message }: Fault): string {
  return path === "" ? message : `${path}: ${message}`;
}

/** An expected failure. Its message is complete for the user, and no stack trace goes with it. */
export class Refusal extends Error {}

export function refuseAll(reasons: readonly string[]): void {
  if (reasons.length > 0) throw new Refusal(reasons.join("\n"));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

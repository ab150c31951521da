// Pulumi ends a preview at its first error. So under `kube-storage preview` a refusal is sent as a warning, and the
// report turns it back into an error.

import { Refusal } from "../../core/fault";
import { Unreachable } from "../../kube/errors";
import type { Declared, Session } from "./session";

export const DEFER_REFUSALS = "KUBE_STORAGE_DEFER_REFUSALS";

const PREFIX = "The update will be refused: ";

/** Gives undefined for a plan that is refused. An update never defers, whatever its environment. */
export async function deferringRefusal<T>(
  session: Session,
  { sent }: Declared,
  plan: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await plan();
  } catch (error) {
    // Every other resource would wait for the same cluster, and then say the same.
    const isOwn = error instanceof Refusal && !(error instanceof Unreachable);
    if (!isOwn || !sent.preview || !session.env[DEFER_REFUSALS]) throw error;
    session.logFor(sent.urn).warn(PREFIX + error.message);
    return undefined;
  }
}

export function refusalIn(warning: string): string | undefined {
  return warning.startsWith(PREFIX) ? warning.slice(PREFIX.length) : undefined;
}

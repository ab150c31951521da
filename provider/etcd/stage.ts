import { Refusal } from "../core/fault";
import type { Operation } from "../operation";

/** Checks run for the plan, and again just before the first write. */
export type Stage = "plan" | "write";

/** Warns in a plan, where the same program may still put it right, and refuses before a write. */
export function raise({ log }: Operation, stage: Stage, problem: string): void {
  if (stage === "write") throw new Refusal(problem);
  log.warn(`${problem} Unless this update puts that right, it fails before writing anything.`);
}

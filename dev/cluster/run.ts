import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs a program to its end and gives what it has printed. It throws with the program's own error. */
export async function run(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { maxBuffer: 2 ** 26 })).stdout.trim();
}

/** Runs the whole of a process, and ends it with the message if that fails. */
export function main(work: () => Promise<unknown>): void {
  work().catch((error: Error) => {
    console.error(error.message);
    process.exit(1);
  });
}

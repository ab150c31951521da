import { readdirSync, readFileSync } from "node:fs";

/** The id of the process whose command line has all these words. The hub sees the processes of every node. */
export function processWith(...words: string[]): number {
  const pid = readdirSync("/proc").find((entry) => {
    try {
      const line = readFileSync(`/proc/${entry}/cmdline`, "utf8").split("\0");
      return /^\d+$/.test(entry) && words.every((word) => line.includes(word));
    } catch {
      return false;
    }
  });
  if (!pid) throw new Error(`No process has ${words.join(" ")}.`);
  return Number(pid);
}

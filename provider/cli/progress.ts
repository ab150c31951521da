import type { Host } from "./command";
import { MEBIBYTE } from "./input";

const INTERVAL_MS = 2000;

export function inMebibytes(bytes: number): string {
  return `${(bytes / MEBIBYTE).toFixed(2)} MiB`;
}

/** Reports a transfer at its start and then now and again. It writes whole lines, which suit a log too. */
export function progressOf(host: Host, verb: string): (bytes: number, total: number) => void {
  let due = 0;
  return (bytes, total) => {
    if (Date.now() < due) return;
    due = Date.now() + INTERVAL_MS;
    const share = Math.floor((100 * bytes) / total);
    host.stderr.write(`${verb} ${inMebibytes(bytes)} of ${inMebibytes(total)} (${share}%).\n`);
  };
}

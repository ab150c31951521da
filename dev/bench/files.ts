// The files that the benchmarks of a move copy.

import { randomBytes } from "node:crypto";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const TOTAL_BYTES = 2e9;
const FILES_PER_FOLDER = 250;
/** One file in this many changes. */
const STRIDE = 100;

function pathOf(index: number): string {
  return `files/${Math.floor(index / FILES_PER_FOLDER)}/${index}`;
}

/** Also writes the script `on-stop`, which adds a byte to each of the files that change. */
export function fill(folder: string, count: number): void {
  for (let index = 0; index < count; index++) {
    if (index % FILES_PER_FOLDER === 0) mkdirSync(join(folder, pathOf(index), ".."), { recursive: true });
    writeFileSync(join(folder, pathOf(index)), randomBytes(TOTAL_BYTES / count));
  }
  const changing = Array.from({ length: count / STRIDE }, (_, i) => `echo >>${pathOf(i * STRIDE)}`);
  writeFileSync(join(folder, "on-stop"), ['cd "$(dirname "$0")"', ...changing].join("\n"));
}

/** Throws unless every file is there, with what that many stops have added. */
export function checkFiles(folder: string, count: number, stops: number): void {
  for (let index = 0; index < count; index++) {
    const expected = TOTAL_BYTES / count + (index % STRIDE === 0 ? stops : 0);
    if (statSync(join(folder, pathOf(index))).size !== expected) throw new Error(`${pathOf(index)} has another size.`);
  }
}

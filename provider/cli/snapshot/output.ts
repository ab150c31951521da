// Writes a file atomically, so that a partial file never appears under its name.

import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, lstatSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refusal } from "../../core/fault";
import { quoted } from "../../util/wording";
import { withCleanUp } from "../clean-up";

/** Only its owner may read the file. What had the name before stays until `chunks` has ended without an error. */
export async function writeWhole(path: string, chunks: AsyncIterable<Buffer>): Promise<void> {
  const folder = dirname(path);
  const partial = join(folder, `.kube-storage-${randomBytes(6).toString("hex")}.partial`);
  let file: number | undefined;
  const write = async (): Promise<void> => {
    // A rename would put the file in the place of a device or a link, instead of writing through it.
    if (lstatSync(path, { throwIfNoEntry: false })?.isFile() === false) {
      throw new Refusal(`${quoted(path)} exists and is not a regular file. Give --output another name.`);
    }
    file = openSync(partial, "wx", 0o600);
    try {
      for await (const chunk of chunks) writeFileSync(file, chunk);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    renameSync(partial, path);
  };
  try {
    await withCleanUp(write, async () => {
      if (file !== undefined) rmSync(partial, { force: true });
    });
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    const cause = message.split(",")[0];
    throw new Refusal(`Could not write ${quoted(path)} (${cause}). Give --output a writable folder that has room.`);
  }
}

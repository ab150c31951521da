// Writes a file atomically, so that a partial file never appears under its name.

import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, lstatSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refusal } from "../../core/fault";
import { quoted } from "../../util/wording";
import { withCleanUp } from "../clean-up";

/** Only its owner may read the file. What had the name before stays until `chunks` has ended without an error. */
export async function writeWhole(path: string, chunks: AsyncIterable<Buffer>, overwrites: boolean): Promise<void> {
  const folder = dirname(path);
  const partial = join(folder, `.kube-storage-${randomBytes(6).toString("hex")}.partial`);
  let file: number | undefined;
  const requireFreeName = (): void => {
    const present = lstatSync(path, { throwIfNoEntry: false });
    // A rename would put the file in the place of a device or a link, instead of writing through it.
    if (present?.isFile() === false)
      throw new Refusal(`${quoted(path)} exists and is not a regular file. Give --output another name.`);
    if (present && !overwrites)
      throw new Refusal(`${quoted(path)} exists, and stays as it is. Give --output another name, or add --overwrite.`);
  };
  const write = async (): Promise<void> => {
    requireFreeName();
    file = openSync(partial, "wx", 0o600);
    try {
      for await (const chunk of chunks) writeFileSync(file, chunk);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    // A transfer can take minutes, in which another run may have saved the file.
    requireFreeName();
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

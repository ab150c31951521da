// Writes a file atomically, so that a partial file never appears under its name.

import { randomBytes } from "node:crypto";
import { lstatSync, renameSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Refusal } from "../../core/fault";
import { quoted } from "../../util/wording";
import { withCleanUp } from "../clean-up";

/** Only its owner may read the file. What had the name before stays until `chunks` has ended without an error. */
export async function writeAtomically(path: string, chunks: AsyncIterable<Buffer>, overwrites: boolean): Promise<void> {
  const partial = join(dirname(path), `.kube-storage-${randomBytes(6).toString("hex")}.partial`);
  const requireFreeName = (): void => {
    const present = lstatSync(path, { throwIfNoEntry: false });
    // A rename would put the file in the place of a device or a link, instead of writing through it.
    if (present?.isFile() === false)
      throw new Refusal(`${quoted(path)} exists and is not a regular file. Give --output another name.`);
    if (present && !overwrites)
      throw new Refusal(`${quoted(path)} exists, and stays as it is. Give --output another name, or add --overwrite.`);
  };
  const write = async (): Promise<void> => {
    await writeFile(partial, chunks, { flag: "wx", mode: 0o600, flush: true });
    // A transfer can take minutes, in which another run may have saved the file.
    requireFreeName();
    renameSync(partial, path);
  };
  try {
    requireFreeName();
    await withCleanUp(write, async () => rmSync(partial, { force: true }));
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    const cause = message.split(",")[0];
    throw new Refusal(`Could not write ${quoted(path)} (${cause}). Give --output a writable folder that has room.`);
  }
}

import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { isGzipped } from "../../etcd/lockserver/snapshots/store";
import { Unreadable } from "../input";

/** The bytes of a local snapshot, unzipped if its name says so. */
export async function* readSnapshot(path: string): AsyncGenerator<Buffer> {
  const file = createReadStream(path);
  try {
    // The pipeline passes an error on to its last stream.
    yield* isGzipped(path) ? pipeline(file, createGunzip(), () => {}) : file;
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    throw new Unreadable("is not a whole gzip file, although its name ends in .gz. Copy it again, or rename it.");
  }
}

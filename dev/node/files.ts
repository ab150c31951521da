import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export type Files = Record<string, Buffer>;

/** Files in one folder that change under a running process, which must never read half of one. */
export class FileSet {
  private written: Files = {};

  constructor(private readonly folder: string) {}

  write(files: Files): void {
    for (const [name, content] of Object.entries(files)) {
      if (this.written[name]?.equals(content)) continue;
      const path = join(this.folder, name);
      const draft = join(dirname(path), "..draft");
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(draft, content);
      renameSync(draft, path);
    }
    for (const name of Object.keys(this.written)) if (!files[name]) rmSync(join(this.folder, name), { force: true });
    this.written = files;
  }
}

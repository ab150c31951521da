// A disk is a sparse file with XFS on it. Unlike ext4, that grows while mounted without CAP_SYS_RESOURCE.
import { existsSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run";

/** mkfs.xfs makes nothing smaller. Real drivers round up too. */
const SMALLEST_BYTES = 300 * 2 ** 20;

export class Disks {
  constructor(private readonly folder: string) {}

  fileOf(id: string): string {
    return join(this.folder, id);
  }

  sizeOf(id: string): number {
    return statSync(this.fileOf(id)).size;
  }

  /** Like every CSI call, it may be repeated. */
  async create(id: string, bytes: number): Promise<void> {
    if (existsSync(this.fileOf(id))) return;
    const draft = this.fileOf(`${id}.draft`);
    writeFileSync(draft, "");
    truncateSync(draft, Math.max(bytes, SMALLEST_BYTES));
    await run("mkfs.xfs", "-q", draft);
    renameSync(draft, this.fileOf(id));
  }

  grow(id: string, bytes: number): void {
    if (bytes > this.sizeOf(id)) truncateSync(this.fileOf(id), bytes);
  }

  delete(id: string): void {
    rmSync(this.fileOf(id), { force: true });
  }
}

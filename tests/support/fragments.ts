// Leaves unused space in an etcd's database, and reads from a member's metrics what has become of it.

export const MIB = 2 ** 20;

export const sampleOf = (page: string, name: string) => Number(new RegExp(`^${name} (\\S+)`, "m").exec(page)?.[1]);
export const sizeIn = (page: string) => sampleOf(page, "etcd_mvcc_db_total_size_in_bytes");
export const defragsIn = (page: string) => sampleOf(page, "etcd_disk_backend_defrag_duration_seconds_count");

/** Writes 4Mi and gives them up again. `pages` gives each member's metrics. */
export async function fragment(
  post: (path: string, body: object) => Promise<any>,
  pages: () => Promise<string[]>,
  until: (check: () => Promise<void>) => Promise<void>,
) {
  const put = (value: string) => post("kv/put", { key: btoa("large"), value: btoa(value) });
  for (let times = 0; times < 8; times++) await put("x".repeat(MIB / 2));
  await post("kv/compaction", { revision: (await put("small")).header.revision, physical: true });
  await until(async () => {
    // Only a later commit counts the pages as free.
    await put("small");
    for (const page of await pages()) {
      expect(sizeIn(page)).toBeGreaterThan(4 * MIB);
      expect(sampleOf(page, "etcd_mvcc_db_total_size_in_use_in_bytes")).toBeLessThan(MIB);
    }
  });
}

import { cli } from "./cli";

/** What a pull request gets for a preview: its comment, and whether the gate on data loss stops the merge. */
export async function reportOf({ stdout }: { stdout: string }) {
  const markdown = await cli(["report"], stdout);
  const json = await cli(["report", "--format", "json"], stdout);
  expect(JSON.parse(json.stdout).errors).toEqual([]);
  return { losesData: markdown.code === 3, text: markdown.stdout + json.stdout };
}

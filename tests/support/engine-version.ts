import { execFileSync } from "node:child_process";
import { sandbox } from "./cluster";

/** Such as "3.125.0". */
export const engineVersion = execFileSync(sandbox.tools.pulumi, ["version"], { env: sandbox.env, encoding: "utf8" })
  .trim()
  .replace(/^v/, "");

function engineIsAtLeast(version: string) {
  return engineVersion.localeCompare(version, "en", { numeric: true }) >= 0;
}

/** A test that is skipped on an older engine. Its name says which one it needs. */
export function testFromEngine(version: string, name: string, body: () => Promise<void>) {
  (engineIsAtLeast(version) ? test : test.skip)(`${name} (needs engine ${version} or later)`, body);
}

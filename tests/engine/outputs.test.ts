import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { STORAGE_CLASS } from "../../provider/classes/storage-class/fields";
import { outputNames } from "../../provider/core/field";
import { Stack } from "../support/engine";

/** The constructor gives these values of its own, which differ between a missing argument and a promise of nothing. */
const FILLED_IN = ["name", "cluster"];

test("an output whose argument is left out is just like one that the SDK makes", async () => {
  const stack = new Stack();
  copyFileSync(join(__dirname, "../support/outputs-program.js"), join(stack.dir, "index.js"));
  const outputs = [...new Set(outputNames(STORAGE_CLASS))].filter((key) => !FILLED_IN.includes(key));
  async function seenIn(command: "preview" | "up", expansion: boolean) {
    await stack[command]({ outputs, expansion } as any);
    const { ours, sdk } = JSON.parse(readFileSync(join(stack.dir, "seen.json"), "utf8"));
    expect(Object.keys(ours)).toHaveLength(5 * outputs.length);
    expect(ours).toEqual(sdk);
    return ours;
  }

  expect(await seenIn("preview", false)).toMatchObject({
    "plain.reclaimPolicy": { value: '"Delete"', isKnown: true, isSecret: false, dependsOnIt: true },
    "unknown.parameters": { value: expect.stringContaining("yes"), isKnown: false },
  });
  expect(await seenIn("up", false)).toMatchObject({
    "plain.parameters": { value: "null", isKnown: true },
    "secret.parameters": { value: '{"key":"hush"}', isSecret: true },
    "secret.reclaimPolicy": { isSecret: false },
    "hidden.reclaimPolicy": { isSecret: true },
  });
  const exported = JSON.parse((await stack.pulumi(["stack", "output", "--json"])).stdout);
  expect(exported).toMatchObject({
    "ours-plain": { name: `${stack.project}-ours-plain`, reclaimPolicy: "Delete" },
    "ours-secret": { parameters: "[secret]" },
    captured: "Delete",
  });
  expect(await seenIn("preview", false)).toMatchObject({ "unknown.parameters": { isKnown: true } });
  expect(await seenIn("up", true)).toMatchObject({ "ignored.mountOptions": { value: '["ro"]' } });
}, 300_000);

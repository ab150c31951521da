import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { buildReport } from "../../provider/cli/report/build";
import { parsePreview } from "../../provider/cli/report/preview";
import { Stack } from "../support/engine";
import { meaning, storageClass } from "../support/storage-class";

// It sets default classes, so the cluster is its own. Only the real constructor sees the rest of the program.
let sandbox: Sandbox;
beforeAll(async () => {
  sandbox = await startSandbox();
});
afterAll(() => sandbox.stop());

const program = (gp2: boolean | undefined, gp3: boolean | undefined) => ({
  gp2: storageClass({ isDefault: gp2 }),
  gp3: storageClass({ isDefault: gp3 }, { dependsOn: ["gp2"] }),
});

test("the default moves in one update without a warning, whichever class comes first, unless --target skips one", async () => {
  const [kube, stack] = [new Kube(sandbox.kubeconfig), new Stack({ sandbox })];
  const warningsOf = async (next: ReturnType<typeof program>) =>
    buildReport(parsePreview((await stack.preview(next)).stdout), { failures: [] }).warnings.map(({ text }) => text);
  await stack.up({ gp2: storageClass({ isDefault: true }) });
  for (const [next, winner] of [
    [program(false, true), "gp3"],
    [program(true, undefined), "gp2"],
  ] as const) {
    expect(await warningsOf(next)).toEqual([]);
    expect((await stack.up(next)).warnings()).toBe("");
    const defaults = (await kube.list("StorageClass")).filter((item) => meaning(item).isDefault);
    expect(defaults.map(({ metadata }) => metadata.name)).toEqual([winner]);
  }
  expect(await warningsOf(program(true, true))).toEqual([expect.stringMatching('second default class beside "gp2"')]);

  for (const command of ["preview", "up"] as const) {
    const targeted = await stack[command](program(undefined, true), { flags: ["--target", "**::gp3"] });
    expect(targeted.changes).toEqual({ gp3: "update" });
    expect(targeted.warnings()).toMatch(
      '"gp3" is a second default class beside "gp2", which this update leaves as it is',
    );
  }
});

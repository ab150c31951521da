import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Kube } from "../../dev/kube";
import { root } from "../../dev/sandbox/root";
import { createUser, eventually } from "../support/cluster";

test("a new user has no rights", async () => {
  const user = new Kube((await createUser()).kubeconfig);
  await expect(user.list("StorageClass")).rejects.toMatchObject({ status: 403 });
});

test.concurrent.each(["SIGINT", "SIGKILL"] as const)("nothing is left when the owner gets %s", async (signal) => {
  const script = `require(process.argv[1]).startSandbox().then((sandbox) => console.log(JSON.stringify(sandbox)))`;
  const owner = spawn(process.execPath, ["-e", script, join(root, "build/dev/sandbox")], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [line] = await once(createInterface(owner.stdout), "line");
  const { dir, kubeconfig } = JSON.parse(line);
  const client = new Kube(kubeconfig);
  expect(await client.list("StorageClass")).toEqual([]);

  owner.kill(signal);
  await once(owner, "exit");

  await eventually(() => expect(existsSync(dir)).toBe(false));
  await expect(client.list("StorageClass")).rejects.toMatchObject({ code: expect.stringMatching(/^ECONN/) });
});

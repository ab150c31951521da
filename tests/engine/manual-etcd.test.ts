import { readFileSync } from "node:fs";
import { join } from "node:path";
import { followPage, NOT_DURING_THE_TEST } from "../manual/walker";
import { kube, sandbox } from "../support/cluster";
import { expectKept } from "../support/disks";
import { createFolderClass } from "../support/etcd";
import { Lockserver } from "../support/lockserver";
import { expectVolumes, whileServing } from "../support/members";
import { credentialsIn, ctl } from "../support/tls";

test("the production etcd serves a client that has its outputs, and no other", async () => {
  // The page creates the namespace itself, and no other test has one of that name.
  const lockserver = Object.assign(new Lockserver("backend", {}), { name: "global" });
  let client: (...args: string[]) => Promise<string>;
  await followPage("docs/guides/production-etcd.md", {
    rename: { fast: await createFolderClass(), ...NOT_DURING_THE_TEST },
    sections: {
      "Create the lockserver": async (follow, project) => {
        await follow();
        const { address, clientSecretName } = JSON.parse(await project.run("pulumi stack output --json"));
        expect(address).toBe(lockserver.address);
        const credentials = await credentialsIn(lockserver, clientSecretName);
        client = (...args) => ctl(lockserver, credentials, ...args);
        await client("put", "/keyspaces/commerce", "one shard");
        await expect(ctl(lockserver, { ca: credentials.ca }, "--command-timeout=1s", "get", "/")).rejects.toThrow();
      },
      "Check that snapshots work": async (follow, project) => {
        await follow();
        expect(project.read("global.db")).toContain("one shard");
        await followPage("docs/reference/backups.md", { sections: {} });
        expect(readFileSync(join(sandbox.dir, "node/logs/backend_list.log"), "utf8")).toContain("global-first.db");
      },
      "Keep it healthy": async (follow, project) => {
        await follow();
        expect(await client("get", "--print-value-only", "/keyspaces/commerce")).toBe("one shard");
        await project.expectEmptyPlan();
      },
    },
  }).finally(() => kube.delete("Namespace", lockserver.namespace));
});

test("moving etcd to another class loses neither a write nor a lock", async () => {
  const lockserver = await Lockserver.prepare({});
  const [standard, fast] = [await createFolderClass(), await createFolderClass()];
  await followPage("docs/guides/moving-etcd.md", {
    rename: { backend: lockserver.namespace, global: lockserver.name, standard, fast },
    sections: {
      "Move the data": async (follow, project) => {
        await expectVolumes(lockserver, standard, "10Gi");
        const [credentials, disks] = [
          await credentialsIn(lockserver, `${lockserver.name}-client-tls`),
          await lockserver.disks(),
        ];
        await whileServing(lockserver, follow, credentials);
        await expectKept(disks);
        await expectVolumes(lockserver, fast, "10Gi");
        expect((await ctl(lockserver, credentials, "member", "list")).match(/, started, .*, false/g)).toHaveLength(3);
        await project.expectEmptyPlan();
      },
    },
  }).finally(() => kube.delete("Namespace", lockserver.namespace));
});

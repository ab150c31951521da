// Follows docs/disaster-recovery.md, whose code blocks are the program and the commands.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import MarkdownIt from "markdown-it";
import { root } from "../../dev/sandbox/root";
import { createNamespace, eventually, kube, sandbox } from "../support/cluster";
import { Stack } from "../support/engine";
import { createFolderClass, Etcd } from "../support/etcd";

const PAGE = readFileSync(join(root, "docs/disaster-recovery.md"), "utf8");
const MEMBERS = ["global-0", "global-1", "global-2"];

/** The page's commands lead to the sandbox's programs, and to the package that was built here. */
const PROGRAMS = `
pulumi() { "${sandbox.tools.pulumi}" --non-interactive --color=never "$@" --yes; }
kubectl() { "${sandbox.tools.kubectl}" "$@"; }
npx() { test "$1" = kube-storage; shift; "${process.execPath}" "${join(root, "dist/cli/main.js")}" "$@"; }
`;

/** Somebody who does what a section says. The first block of program text is the program, and later ones add to it. */
function readerOf(stack: Stack, page: string) {
  let program = "";
  return async (heading: string) => {
    const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`)) ?? "";
    const blocks = new MarkdownIt().parse(section, {}).filter(({ type }) => type === "fence");
    expect(blocks).not.toEqual([]);
    for (const { info, content } of blocks) {
      if (info === "ts") {
        program = program ? program.replace(/^}\);$/m, (end) => content + end) : content;
        const imports = 'const { EtcdLockserver } = require("pulumi-kube-storage");\n';
        writeFileSync(join(stack.dir, "index.js"), imports + program);
        continue;
      }
      await promisify(execFile)("sh", ["-ec", PROGRAMS + content], { cwd: stack.dir, env: stack.env }).catch(
        ({ stdout, stderr }) => Promise.reject(new Error(`"${heading}" fails at ${content}${stdout}${stderr}`)),
      );
    }
  };
}

async function loseVolumes(namespace: string, members: string[]) {
  const uidsNow = async () => (await kube.list("PersistentVolumeClaim", namespace)).map((claim) => claim.metadata?.uid);
  const claims = await Promise.all(members.map((pod) => kube.get("PersistentVolumeClaim", `data-${pod}`, namespace)));
  for (const pod of members) await kube.delete("PersistentVolumeClaim", `data-${pod}`, namespace);
  for (const pod of members) await kube.delete("Pod", pod, namespace);
  for (const { metadata } of claims) await eventually(async () => expect(await uidsNow()).not.toContain(metadata?.uid));
}

test("each section of the page brings back exactly the keys of its snapshot", async () => {
  const namespace = await createNamespace("disaster", { "pod-security.kubernetes.io/enforce": "restricted" });
  const stack = new Stack();
  // The schedule must not save while the test runs.
  const page = PAGE.replace(/\bvitess\b/g, namespace)
    .replace(/\bfast\b/g, await createFolderClass())
    .replace("0 * * * *", `0 ${(new Date().getHours() + 12) % 24} * * *`);
  const follow = readerOf(stack, page);
  const etcd = new Etcd(`global-client.${namespace}.svc:2379`);
  const contents = () => eventually(() => etcd.ctl("get", "--prefix", "/"));
  const expectRestored = async (expected: string) => {
    expect(await contents()).toBe(expected);
    expect((await etcd.members()).map(({ name }) => name).sort()).toEqual(MEMBERS);
  };
  const kubectl = (...args: string[]) =>
    promisify(execFile)(sandbox.tools.kubectl, ["-n", namespace, ...args], { env: stack.env });

  try {
    await stack.pulumi(["stack", "select", "test"]);
    await follow("Before a disaster");

    for (let key = 0; key < 20; key++) await etcd.put(`/keyspaces/${key}`, `shard ${key}`);
    const saved = await contents();
    expect(saved.split("\n")).toHaveLength(40);
    await kubectl("create", "job", "global-second", "--from=cronjob/global-backup");
    await kubectl("wait", "job/global-second", "--for=condition=complete", "--timeout=2m");
    await etcd.put("/after-the-snapshot", "lost");
    await loseVolumes(namespace, MEMBERS);
    await follow("All volumes are lost");
    await expectRestored(saved);
    expect((await kube.get("CronJob", "global-backup", namespace)).spec?.suspend).toBe(false);

    await etcd.put("/only-on-the-survivor", "kept");
    const survived = await contents();
    const { status } = await kube.get("Pod", "global-2", namespace);
    expect(await new Etcd([`${status?.podIP}:2379`]).get("/only-on-the-survivor")).toBe("kept");
    await loseVolumes(namespace, MEMBERS.slice(0, 2));
    await follow("The quorum is lost and a member survives");
    await expectRestored(survived);

    await etcd.put("/a-mistake", "undone");
    await follow("Going back to an earlier snapshot");
    await expectRestored("");

    await follow("Restoring a local file");
    await expectRestored(survived);

    await etcd.put("/after-the-restore", "lost");
    await loseVolumes(namespace, MEMBERS);
    await follow("A second disaster");
    await expectRestored(survived);
    expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});
  } finally {
    await kube.delete("Namespace", namespace);
  }
}, 900_000);

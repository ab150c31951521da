// The script of a move's pod, on folders of the hub. It needs the cluster only for its rsync and BusyBox.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { reportOf } from "../../provider/volumes/move/report";
import { COPY_SCRIPT, FINISH } from "../../provider/volumes/move/script";
import { eventually } from "../support/cluster";
import { cluster } from "../support/nodes";

const { env } = cluster.programs;
const shell = (cwd: string, script: string) => execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8" });

const DESCRIBE = `
find . -path ./lost+found -prune -o -printf '%p %y %U:%G %m %n %Ts %l\\n' | sort
find . -path ./lost+found -prune -o -type f -exec cksum {} + | sort; getfattr -R -P -h -d . | sort`;

/** `atStop` runs in the source once the first pass has ended. */
async function copy(before: string, atStop: string, { limit = 0, target = "" } = {}) {
  const folder = mkdtempSync(join(cluster.dir, "copy-"));
  const [from, to, work] = ["source", "target", "work"].map((name) => join(folder, name));
  for (const path of [from, to, work]) mkdirSync(path);
  shell(from, before);
  shell(to, target);
  // Otherwise every file would be new enough to be copied again, whatever happens to it.
  const madeAt = Date.now();
  await eventually(() => expect(Date.now()).toBeGreaterThan(madeAt + 2100));
  const child = spawn("busybox", ["sh", "-c", COPY_SCRIPT, "copy", from, to, work, String(limit)], { env });
  const [exit, lines] = [once(child, "exit"), [] as string[]];
  for await (const line of createInterface(child.stdout)) {
    lines.push(line);
    if (line !== "ready") continue;
    shell(from, atStop);
    child.stdin.write(`${FINISH}\n`);
  }
  return { code: (await exit)[0], lines, source: shell(from, DESCRIBE), copy: shell(to, DESCRIBE), to };
}

const sameTime = (file: string, text: string) => `printf ${text} > ${file}; touch -d 2020-01-01 ${file}`;
const ODD = `"$(printf -- '-a *\\n1 2 3 8000 \\r\\377')"`;

test.concurrent.each([
  ["a file that changes but keeps its size and its time", sameTime("a", "1"), sameTime("a", "2")],
  [
    "two folders that trade places, with files of one size and time",
    `mkdir a b; ${sameTime("a/f", "1")}; ${sameTime("b/f", "2")}`,
    "mv a c; mv b a; mv c b",
  ],
  [
    "such a change under a name with a line break",
    `mkdir -- ${ODD}; ${sameTime(`./${ODD}/${ODD}`, "1")}`,
    sameTime(`./${ODD}/${ODD}`, "2"),
  ],
  ["deleted files and folders", "mkdir -p a/b/c; touch a/b/c/d a/e f", "rm -r a/b f"],
  [
    "a file that becomes a folder, and the reverse",
    "mkdir a; touch a/x b",
    "rm -r a b; echo 1 > a; mkdir b; echo 2 > b/y",
  ],
  [
    "a hard link that is broken, and one that is made",
    `${sameTime("a", "1")}; ln a b; echo c > c`,
    `rm b; ${sameTime("b", "2")}; ln c d`,
  ],
  ["a renamed folder with a hard link to a file outside it", "mkdir a z; echo 1 > z/f; ln z/f a/f", "mv a b"],
  [
    "a new owner, mode and attribute",
    "mkdir a; touch a/f",
    "chown 5:6 a/f .; chmod 600 a/f; setfattr -n user.a -v b a",
  ],
  ["an empty volume", "", ""],
])("the last pass brings %s", async (_name, before, atStop) => {
  const { code, lines, source, copy: copied } = await copy(before, atStop);
  expect([code, lines.at(-1), copied]).toEqual([0, "verified", source]);
});

test.concurrent("an earlier, damaged copy is mended before the stop, and lost+found is left to each file system", async () => {
  const target = `${sameTime("a", "9")}; touch gone; mkdir lost+found; touch lost+found/own`;
  const {
    source,
    copy: copied,
    to,
  } = await copy(`${sameTime("a", "1")}; mkdir lost+found; touch lost+found/old`, "", { target });
  expect([copied, shell(to, "ls lost+found")]).toEqual([source, "own\n"]);
});

test.concurrent("holes do not count against the declared size, and data does", async () => {
  expect((await copy("truncate -s 50M a", "", { limit: 2048 })).code).toBe(0);
  const { code, lines } = await copy("head -c 3M /dev/urandom > a", "", { limit: 2048 });
  expect([code, lines]).toEqual([1, ["measuring", "its data takes 4Mi, and the new volume has room for 2Mi"]]);
});

test.concurrent("room that a file has reserved stays reserved, and holes that come late stay holes", async () => {
  const kibibytes = (folder: string, file: string) => Number(shell(folder, `du -k ${file} | cut -f1`));
  const reserved = await copy("head -c 2M /dev/zero > zeros; fallocate -l 2M empty", "");
  expect(["zeros", "empty"].map((file) => kibibytes(reserved.to, file) >= 2048)).toEqual([true, true]);
  expect(kibibytes((await copy("", "truncate -s 50M late")).to, "late")).toBeLessThan(100);
});

test.concurrent("progress has the bytes and the time left", async () => {
  const { lines } = await copy("head -c 3M /dev/urandom > a", "");
  const pod: any = { metadata: {}, status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } };
  const states = new Set(lines.map((line) => reportOf(pod, line).state));
  expect([...states]).toEqual(["measuring", "copying", "checking", "catching-up", "ready", "finishing", "verified"]);
  expect([lines[1], `copying ${2 ** 30} ${2 ** 32} 60`].map((line) => reportOf(pod, line))).toEqual([
    { state: "copying", figures: "0 MiB of 3 MiB" },
    { state: "copying", figures: "1.0 GiB of 4.0 GiB, about 3 min left" },
  ]);
});

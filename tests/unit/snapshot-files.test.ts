// The scripts that name and prune snapshot files, run by a real shell, and what is said about the last file.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writingCronJob } from "../../provider/etcd/lockserver/snapshots/cron-job";
import { NAMING_SCRIPT, PRUNE_SCRIPT } from "../../provider/etcd/lockserver/snapshots/files";
import { backupTroubles } from "../../provider/etcd/lockserver/snapshots/status";
import { goalOf, liveOf } from "../support/situations";

const NOW = Math.floor(Date.now() / 60_000);
const DAY = 24 * 60;
const nameAt = (ago: number) => `e-backup-${NOW - ago}.db`;

let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "snapshot-files-"));
});
afterEach(() => rmSync(folder, { recursive: true }));

function plant(file: string, ago: number, content = file) {
  writeFileSync(join(folder, file), content);
  utimesSync(join(folder, file), (NOW - ago) * 60, (NOW - ago) * 60);
}

function run(script: string, ...args: unknown[]) {
  plant("pod.db", 0, "new");
  const { status, stdout, stderr } = spawnSync("sh", ["-c", script, "prune", "pod.db", ...args.map(String)], {
    cwd: folder,
    encoding: "utf8",
  });
  return { status, output: stdout + stderr };
}

function save(file: string, keep: number, since = 0) {
  expect(run(PRUNE_SCRIPT, file, "e", keep, since)).toEqual({ status: 0, output: "" });
  expect([contentOf(file), contentOf("e-latest.db")]).toEqual(["new", "new"]);
}

const contentOf = (file: string) => readFileSync(join(folder, file), "utf8");
const files = () =>
  readdirSync(folder)
    .filter((file) => file !== "e-latest.db")
    .sort();

test("the schedule prunes its oldest files, also those of Jobs that started late", () => {
  plant(nameAt(400 * DAY), 400 * DAY);
  plant(nameAt(20 * DAY), DAY);
  for (const ago of [120, 60]) plant(nameAt(ago), ago);
  save(nameAt(0), 2);
  expect(files()).toEqual([nameAt(60), nameAt(0)]);
});

test.each([
  ["the time in seconds", NOW * 60],
  ["a small number", 1],
  ["a date", 20200131],
  ["a minute to come", NOW + DAY],
  ["a minute that the schedule has passed", NOW - 90],
  ["a word", "today"],
])("a Job that is named by hand after %s deletes nothing, and its file stays", (_what, suffix) => {
  const own = `e-backup-${suffix}.db`;
  for (const ago of [180, 120, 60]) plant(nameAt(ago), ago);
  save(own, 2);
  expect(files()).toEqual([nameAt(180), nameAt(120), nameAt(60), own].sort());
  save(nameAt(0), 2);
  expect(files()).toEqual([nameAt(60), nameAt(0), own].sort());
});

test("the file just saved stays, though a later minute has a file", () => {
  plant(nameAt(-1), 0);
  save(nameAt(0), 1);
  expect(files()).toEqual([nameAt(0), nameAt(-1)]);
});

test("the snapshots of earlier data and of another lockserver stay", () => {
  const others = [nameAt(300), nameAt(240), `other-e-backup-${NOW - 240}.db`];
  for (const file of others) plant(file, 240);
  plant(nameAt(60), 60);
  save(nameAt(0), 1, (NOW - 100) * 60);
  expect(files()).toEqual([...others, nameAt(0)].sort());
});

test("only an abandoned partial file is removed", () => {
  plant("e-backup-1-dead.db.part", DAY);
  plant("e-backup-2-busy.db.part", 0);
  save(nameAt(0), 1);
  expect(files()).toEqual(["e-backup-2-busy.db.part", nameAt(0)]);
});

test("a new snapshot overwrites no file of its name", () => {
  plant("e-latest.db", 60, "a copy");
  plant("taken.db", 60, "first");
  save("taken.db", 1);
  plant("taken.db", 60, "second");
  expect(run(NAMING_SCRIPT, "taken.db").status).toBe(0);
  expect(contentOf("taken.db")).toBe("new");
  expect(files().map(contentOf).sort()).toEqual(["a copy", "first", "new", "second"]);
});

test("a Job with the name of the link fails, and keeps its snapshot", () => {
  save(nameAt(0), 1);
  expect(run(PRUNE_SCRIPT, "e-latest.db", "e", 1, 0)).toEqual({ status: 1, output: expect.stringMatching("pod.db") });
  expect(files()).toEqual([nameAt(0), "pod.db"]);
});

test.each<[string, string, string[], RegExp]>([
  ["is named", PRUNE_SCRIPT, ["07:00"], /as "last.db"/],
  ["is not named if its Job may have pruned it", "ls | sort -r", ["07:00"], /T08:00:00Z$/],
  ["is not named if its claim is gone", PRUNE_SCRIPT, [], /claim "saved" was deleted since$/],
  ["is not named if its claim is a new one", PRUNE_SCRIPT, ["09:00"], /claim "saved" was deleted since$/],
])("the last file %s", (_what, script, claimTimes, expected) => {
  const time = (clock: string) => `2026-01-01T${clock}:00Z`;
  const volumes = [{ name: "snapshots", persistentVolumeClaim: { claimName: "saved" } }];
  const job: any = {
    metadata: { name: "last", ownerReferences: [{ uid: "ours" }] },
    spec: { template: { spec: { volumes, containers: [{ name: "prune", command: ["sh", "-c", script] }] } } },
    status: { completionTime: time("08:00"), conditions: [{ type: "Complete", status: "True" }] },
  };
  const cronJob: any = { metadata: { name: "e-backup", uid: "ours" }, spec: { schedule: "@daily", jobTemplate: job } };
  const claims: any[] = claimTimes.map((clock) => ({ metadata: { name: "saved", creationTimestamp: time(clock) } }));
  const notices = backupTroubles(cronJob, [job], Date.parse(time("10:00")), claims);
  expect(notices.map(({ problem }) => problem)).toEqual([expect.stringMatching(expected)]);
});

test("a claim for snapshots that is newer than the data may be on an old disk, so pruning spares older files", () => {
  const live = liveOf();
  const madeAt = (time: number) => ({ creationTimestamp: new Date(time).toISOString() });
  for (const { metadata } of live.claims) Object.assign(metadata, madeAt(live.at - 60_000));
  live.backupClaims.push({ metadata: { name: "saved", ...madeAt(live.at) }, spec: {} });
  const goal = goalOf({ edit: { backup: { schedule: "0 * * * *", claimName: "saved" } } });
  const [{ object }]: any[] = writingCronJob(goal, live, live.primary.spec.template);
  expect(object.spec.jobTemplate.spec.template.spec.containers[0].command.at(-1)).toBe(String(live.at / 1000 - 60));
});

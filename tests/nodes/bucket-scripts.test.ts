// The containers that use a store, run by busybox and rclone as in their images, against a real S3 server on loopback.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { generate } from "selfsigned";
import { findPrograms } from "../../dev/cluster/programs";
import { expand } from "../../dev/node/environment";
import { KUBERNETES } from "../../dev/sandbox/description";
import { Daemon, FRUGAL_GO, freePorts } from "../../dev/sandbox/processes";
import { BUCKET, type S3Server, startS3 } from "../../dev/sandbox/s3";
import { findTools } from "../../dev/sandbox/tools";
import { CONFIRMING_SCRIPT, TRYING_SCRIPT } from "../../provider/etcd/lockserver/snapshots/bucket-scripts";
import { bucketStore } from "../../provider/etcd/lockserver/snapshots/bucket-store";
import { claimStore } from "../../provider/etcd/lockserver/snapshots/claim-store";
import { objectsIn, readObject, writeObject } from "../support/bucket";

const execute = promisify(execFile);
const work = mkdtempSync(join(tmpdir(), "bucket-scripts-"));
const bin = join(work, "bin");
const MEMBER = { spec: { containers: [] } };
const [OURS, THEIRS] = ["20260101T000000Z-aaaaaaaa", "20260101T000000Z-bbbbbbbb"];
const NOW = Math.floor(Date.now() / 60_000);
const dueAt = (ago: number) => `topo-backup-${NOW - ago}`;

let s3: S3Server;
/** Real snapshots, and their revisions as etcdctl reads them. */
const samples: Record<string, { data: Buffer; revision: string }> = {};

beforeAll(async () => {
  const tools = await findTools(KUBERNETES);
  const programs = await findPrograms(tools, KUBERNETES);
  const busybox = join(programs.debian, "bin/busybox");
  mkdirSync(bin);
  for (const name of (await execute(busybox, ["--list"])).stdout.trim().split("\n"))
    symlinkSync(busybox, join(bin, name));
  symlinkSync(programs.s3.rclone, join(bin, "rclone"));
  [s3] = await Promise.all([startS3(programs.s3), saveSamples(tools.etcd)]);
});

afterAll(async () => {
  await s3?.stop();
  rmSync(work, { recursive: true });
});

async function saveSamples(etcd: string) {
  const [url, peerUrl] = (await freePorts(2)).map((port) => `http://127.0.0.1:${port}`);
  const flags = [`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`, `--listen-peer-urls=${peerUrl}`];
  const daemon = new Daemon("etcd", work, [etcd, `--data-dir=${work}/etcd`, "--bcrypt-cost=4", ...flags]);
  const call = async (path: string, body: object) =>
    (await fetch(`${url}/v3/${path}`, { method: "POST", body: JSON.stringify(body) })).ok;
  const repeat = async (times: number, path: string, body: (index: number) => object) => {
    for (let index = 0; index < times; index++) expect(await call(path, body(index))).toBe(true);
  };
  const ctl = (...args: string[]) =>
    execute(join(dirname(etcd), "etcdctl"), [`--endpoints=${url}`, "snapshot", ...args]);
  const save = async (name: string) => {
    const file = join(work, `${name}.db`);
    await ctl("save", file);
    const { revision } = JSON.parse((await ctl("status", file, "-w", "json")).stdout);
    samples[name] = { data: readFileSync(file), revision: String(revision) };
  };
  await daemon.waitUntil(() => call("kv/range", { key: btoa("a") }).catch(() => false));
  await save("empty");
  await repeat(1, "kv/put", () => ({ key: btoa("a"), value: btoa("v".repeat(850)) }));
  await save("small");
  // Small buckets lie inside the root page, and these make that too large for one page.
  await repeat(1, "auth/role/add", () => ({ name: "r".repeat(460) }));
  await repeat(1, "auth/user/add", () => ({ name: "u".repeat(430), password: "p" }));
  await repeat(28, "lease/grant", (index) => ({ TTL: 3600, ID: index + 1 }));
  await save("crowded");
  const puts = (index: number) =>
    Array.from({ length: 100 }, (_, key) => ({
      requestPut: { key: btoa(`${index}/${key}`), value: btoa("v".repeat(500)) },
    }));
  await repeat(20, "kv/txn", (index) => ({ success: puts(index) }));
  await save("large");
  await daemon.stop("SIGKILL");
}

/** Runs a container as a kubelet would, with `folder` as its volume. */
async function run({ command, env = [] }: any, secret: object, folder = mkdtempSync(join(work, "pod-"))) {
  const variables: Record<string, string> = { PATH: bin, ...FRUGAL_GO };
  for (const { name, value, valueFrom } of env) {
    const text = valueFrom ? secret[valueFrom.secretKeyRef.key] : expand(value, variables);
    if (text !== undefined) variables[name] = text;
  }
  const words = command.map((word) => expand(word, variables).replace(/^\/(snapshots|unzipped|dev)\//, `${folder}/`));
  const {
    code = 0,
    stdout,
    stderr,
  }: any = await execute(join(bin, "sh"), words.slice(1), { cwd: folder, env: variables }).catch((error) => error);
  return { code, stdout, stderr, read: (file: string) => readFileSync(join(folder, file)) };
}

let sites = 0;

/** The lockserver vitess/topo, in a folder of the bucket that no other test uses. */
function siteIn(path = `site-${sites++}`, settings: object = {}, secret: object = s3.keys) {
  const bucket = { url: `s3://${BUCKET}/${path}`, endpoint: s3.endpoint, secretName: "keys", ...settings };
  const store = bucketStore({ namespace: "vitess", name: "topo" }, bucket);
  const objects = (series: string) => objectsIn(s3, `${path}/vitess/topo/${series}`);
  return {
    path,
    objects,
    /** The Jobs whose snapshots are there, with or without a receipt. */
    jobs: async (series = OURS) =>
      (await objects(series)).flatMap((name) => /^\w+-(.*)\.db$/.exec(name)?.[1] ?? []).sort(),
    /** Puts a snapshot there as an earlier Job would have. */
    async plant(day: number, job: string, kind?: string, series = OURS) {
      const file = `vitess/topo/${series}/202601${10 + day}T000000Z-${job}.db`;
      await writeObject(s3, `${path}/${file}`, samples.small.data);
      if (kind) await writeObject(s3, `${path}/${file}.rev-2.${kind}`, "sum");
      return file;
    },
    save(job: string, keep?: number, data = samples.large.data) {
      const folder = mkdtempSync(join(work, "pod-"));
      writeFileSync(join(folder, "pod.db"), data);
      const file = { saved: "pod.db", name: `${job}.db`, env: [] };
      return run(store.keeping(MEMBER, file, { since: 0, series: OURS, keep }), secret, folder);
    },
    fetch: (file: string) => run(store.fetching(MEMBER, file).initContainers[0], secret),
    script: (script: string, argument: string) => run(store.running(MEMBER, "bucket", script, [argument]), secret),
    list: async () => store.readListing((await run(store.listing(MEMBER), secret)).stdout.split("\n")),
  };
}

const OK = { code: 0, stderr: "" };
const failed = (pattern: RegExp) => ({ code: 1, stderr: expect.stringMatching(pattern) });

/** Passes requests on to the S3 server. `change` edits an answer, and `cuts` chooses the requests to break off. */
function relay({ cuts = (_: IncomingMessage): boolean => false, change = (_: IncomingMessage, body: Buffer) => body }) {
  return (asked: IncomingMessage, answer: ServerResponse) => {
    const { method, headers, url } = asked;
    const onward = request(s3.endpoint + url, { method, headers }, async (given) => {
      answer.writeHead(given.statusCode, given.headers).end(change(asked, await buffer(given)));
    }).on("error", () => {});
    if (!cuts(asked)) return void asked.pipe(onward);
    asked.once("data", (part) => onward.write(part, () => [onward.destroy(), asked.destroy()]));
  };
}

async function serving(server: any, use: (port: number) => Promise<void>) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  await use(server.address().port).finally(() => server.close().closeAllConnections());
}

test("a snapshot is saved, listed and fetched, and a path stays text", async () => {
  const site = siteIn(`a b/$(HOME_FOLDER) $$ \`id\` '"; * {x} é|&`);
  expect(await site.script(TRYING_SCRIPT, OURS)).toMatchObject(OK);
  expect(await site.objects(OURS)).toEqual(["series"]);
  expect(await site.save("by-hand", 1)).toMatchObject(OK);
  const { data, revision } = samples.large;
  const [name, receipt] = await site.objects(OURS);
  const file = `vitess/topo/${OURS}/${name}`;
  expect(receipt).toBe(`${name}.rev-${revision}.manual`);
  expect((await readObject(s3, `${site.path}/${file}`)).equals(data)).toBe(true);
  await site.plant(1, "unchecked");
  expect(await site.list()).toEqual([{ file, size: data.length, revision, savedAt: expect.any(Number) }]);
  const fetched = await site.fetch("latest");
  expect(fetched).toMatchObject(OK);
  expect([String(fetched.read("termination-log")), fetched.read("snapshot.db").equals(data)]).toEqual([file, true]);
});

test("pruning touches only the scheduled snapshots of its own series", async () => {
  const site = siteIn();
  await site.plant(0, dueAt(500), "scheduled", THEIRS);
  await site.plant(0, dueAt(500), "scheduled");
  await site.plant(1, dueAt(400));
  await site.plant(2, dueAt(900), "manual");
  await site.plant(3, "topo-before-1234", "before-change");
  await site.plant(4, dueAt(200), "scheduled");
  await site.plant(5, dueAt(100));
  const all = await site.jobs();
  for (const job of ["topo-backup-20200131", dueAt(300)]) expect(await site.save(job, 1)).toMatchObject(OK);
  expect(await site.jobs()).toEqual([...all, "topo-backup-20200131", dueAt(300)].sort());
  expect(await site.save(dueAt(0), 2)).toMatchObject(OK);
  const kept = [900, 300, 200, 100, 0].map(dueAt);
  expect(await site.jobs()).toEqual([...kept, "topo-backup-20200131", "topo-before-1234"].sort());
  expect((await site.objects(OURS)).filter((name) => name.endsWith(".scheduled"))).toHaveLength(2);
  expect(await site.objects(THEIRS)).toHaveLength(2);
});

test.each([
  ["is cut off", /could not write to the bucket/],
  ["reads back changed", /could not read the copy back|differs from what was sent/],
  ["comes damaged from etcd", /does not match its own hash/],
])("an upload that %s displaces nothing, and is not the latest", async (fault, message) => {
  const site = siteIn();
  const good = await site.plant(0, dueAt(60), "scheduled");
  let injected = 0;
  const hits = (what: string, method: string, asked: IncomingMessage) =>
    fault === what && asked.method === method && /\.db(\?|$)/.test(asked.url) && ++injected > 0;
  const damage = (data: Buffer) => Buffer.from(data).fill("x", 9000, 9001);
  const handler = relay({
    cuts: (asked) => hits("is cut off", "PUT", asked),
    change: (asked, body) => (hits("reads back changed", "GET", asked) ? damage(body) : body),
  });
  const { data } = samples.large;
  const isDamaged = fault === "comes damaged from etcd";
  await serving(createServer(handler), async (port) => {
    const faulty = siteIn(site.path, { endpoint: `http://127.0.0.1:${port}` });
    expect(await faulty.save(dueAt(0), 1, isDamaged ? damage(data) : data)).toMatchObject(failed(message));
  });
  expect(injected > 0).toBe(!isDamaged);
  expect(String((await site.fetch("latest")).read("termination-log"))).toBe(good);
});

test("the latest is taken only from one series, and never from before a change", async () => {
  const site = siteIn();
  expect(await site.fetch("latest")).toMatchObject(failed(/no checked snapshot in vitess\/topo/));
  const wanted = await site.plant(0, dueAt(60), "scheduled");
  await site.plant(1, "topo-before-1234", "before-change");
  await writeObject(s3, `${site.path}/vitess/topo/${THEIRS}/series`, "new");
  const choices = `2 etcds .* "vitess/topo/${OURS}/latest" \\(saved 20260110T000000Z\\), "vitess/topo/${THEIRS}" \\(no snapshot\\)\n$`;
  expect(await site.fetch("latest")).toMatchObject(failed(new RegExp(choices)));
  expect(String((await site.fetch(`vitess/topo/${OURS}/latest`)).read("termination-log"))).toBe(wanted);
  expect(await site.script(CONFIRMING_SCRIPT, "topo-before-1234.db")).toMatchObject(OK);
  expect(await site.script(CONFIRMING_SCRIPT, "topo-before-5678.db")).toMatchObject(failed(/no longer there/));
});

test("a gzipped file is unzipped, and one that is cut short, missing or a folder is refused", async () => {
  const site = siteIn();
  const zipped = gzipSync(samples.small.data);
  await writeObject(s3, `${site.path}/old/$(STORE) *.db.gz`, zipped);
  await writeObject(s3, `${site.path}/short.gz`, zipped.subarray(0, -9));
  expect((await site.fetch("old/$(STORE) *.db.gz")).read("snapshot.db").equals(samples.small.data)).toBe(true);
  expect(await site.fetch("short.gz")).toMatchObject(failed(/Error: short.gz is not a whole gzip file/));
  for (const file of ["old", "none.db"]) expect(await site.fetch(file)).toMatchObject(failed(/there is no file/));
});

test("wrong keys and a wrong bucket fail with the server's reason, and without the key", async () => {
  const wrong = await siteIn("x", {}, { ...s3.keys, AWS_SECRET_ACCESS_KEY: "hunter2" }).script(TRYING_SCRIPT, OURS);
  expect(wrong).toMatchObject(failed(/^Error: could not list the bucket: .*SignatureDoesNotMatch.*\n$/));
  expect(wrong.stdout + wrong.stderr).not.toMatch("hunter2");
  const elsewhere = await siteIn("x", { url: "s3://misspelt" }).script(TRYING_SCRIPT, OURS);
  expect(elsewhere).toMatchObject(failed(/could not list the bucket/));
});

test("a store with a private CA is trusted only with the Secret's ca.crt", async () => {
  const extensions: any = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
  const { cert, private: key } = await generate([{ name: "commonName", value: "s3" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  await serving(createTlsServer({ cert, key }, relay({})), async (port) => {
    const trying = (secret: object) =>
      siteIn("tls", { endpoint: `https://127.0.0.1:${port}` }, secret).script(TRYING_SCRIPT, OURS);
    expect(await trying(s3.keys)).toMatchObject(failed(/unknown authority/));
    expect(await trying({ ...s3.keys, "ca.crt": cert })).toMatchObject(OK);
  });
});

test("a claim's list has the revisions that etcdctl reads, and only snapshots", async () => {
  const { data } = samples.crowded;
  expect(data.readUInt16LE(Number(data.readBigUInt64LE(32)) * data.readUInt32LE(24) + 8)).toBe(1);
  const folder = mkdtempSync(join(work, "claim-"));
  const others = {
    "a b.db.gz": gzipSync(data),
    "notes.txt": "text",
    "saving.db.part": data,
    "short.db": data.subarray(0, 100),
  };
  for (const [name, { data }] of Object.entries(samples)) writeFileSync(join(folder, `${name}.db`), data);
  for (const [name, content] of Object.entries(others)) writeFileSync(join(folder, name), content);
  symlinkSync("large.db", join(folder, "topo-latest.db"));
  const store = claimStore("topo", "saved");
  const { stdout, ...result } = await run(store.listing(MEMBER), {}, folder);
  expect(result).toMatchObject(OK);
  const listed = store.readListing(stdout.split("\n")).map(({ file, size, revision }) => [file, size, revision]);
  const expected = Object.entries({ ...samples, "topo-latest": samples.large }).map(([name, one]) => [
    `${name}.db`,
    one.data.length,
    one.revision,
  ]);
  expect(listed.sort()).toEqual([...expected, ["a b.db.gz", others["a b.db.gz"].length, undefined]].sort());
});

// Backups in a real S3 server, which runs on the hub.
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { BUSYBOX_IMAGE } from "../../dev/cluster/images";
import { HUB_ADDRESS } from "../../dev/cluster/layout";
import { BUCKET, type S3Server, startS3 } from "../../dev/sandbox/s3";
import { ServiceClient } from "../../dev/service-client";
import { fire } from "../support/backups";
import { objectsIn, readObject } from "../support/bucket";
import { kube, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { failure } from "../support/lifecycle";
import { Lockserver, type Settings, within } from "../support/lockserver";
import { cluster, command, runNow, soon } from "../support/nodes";
import { credentialsIn, ctl } from "../support/tls";

let s3: S3Server;
beforeAll(async () => {
  s3 = await startS3(cluster.programs.s3, HUB_ADDRESS);
});
afterAll(() => s3?.stop());

const NEVER = "0 0 29 2 *";
const minute = () => Math.floor(Date.now() / 60_000);

/** A lockserver of one member in a `restricted` namespace, which has the bucket's keys and some wrong ones. */
async function prepare() {
  const lockserver = await Lockserver.prepare({ replicas: 1, size: "300Mi", image: cluster.etcdImage });
  const { namespace } = lockserver;
  const secrets = { keys: s3.keys, wrong: { ...s3.keys, AWS_SECRET_ACCESS_KEY: "hunter2" } };
  for (const [name, stringData] of Object.entries(secrets))
    await kube.create("Secret", { metadata: { name, namespace }, stringData });
  return {
    lockserver,
    namespace,
    client: new ServiceClient(lockserver.address),
    program: (settings: Settings) => ({ topo: lockserver.declare(settings, within("8m")) }),
    async list(...flags: string[]) {
      const { code, stdout, stderr } = await command("snapshots", `${namespace}/topo`, "--json", ...flags);
      expect([code, stderr]).toEqual([0, expect.stringMatching(/^Waiting for .*\n$/)]);
      return JSON.parse(stdout).snapshots;
    },
  };
}

const bucketAt = (path: string, secretName = "keys") => ({
  url: `s3://${BUCKET}/${path}`,
  endpoint: s3.endpoint,
  secretName,
});

test.concurrent("a new stack restores the latest snapshot of a lost one from the program alone", async () => {
  const { lockserver, namespace, client, program, list } = await prepare();
  const [path, lost, stack] = ["prod $(STORE)", new Driver(), new Driver()];
  const bucket = bucketAt(path);
  const backup = { schedule: NEVER, keep: 1, bucket };
  const files = async () => (await objectsIn(s3, path)).filter((name) => name.endsWith(".db"));

  await lost.up(program({ backup, volumeRetention: "Delete" }));
  expect((await lockserver.claims()).map(({ metadata }) => metadata.name)).toEqual(["data-topo-0"]);
  for (const [value, due] of [
    ["earlier", minute() - 1],
    ["saved", minute()],
  ] as const) {
    await client.put("key", value);
    expect(await fire({ lockserver } as any, due)).toBe("Complete");
  }
  const { header }: any = await client.persist("maintenance/status", {});
  const [file, ...others] = await files();
  const { length: size } = await readObject(s3, `${path}/${file}`);
  expect([others, await list()]).toEqual([
    [],
    [{ file, size, revision: header.revision, savedAt: expect.any(String) }],
  ]);
  expect((await command("doctor", "-n", namespace)).stdout.replace(/\s+/g, " ")).toContain(
    `to the bucket "${bucket.url}"`,
  );

  const held = await objectsIn(s3, path);
  await lost.destroy();
  await soon(async () => expect(await lockserver.inventory()).toEqual([]));
  expect(await objectsIn(s3, path)).toEqual(held);
  expect(await list("--bucket", bucket.url, "--endpoint", s3.endpoint, "--secret", "keys")).toMatchObject([{ file }]);

  await stack.up(program({ backup, restoreFrom: { file: "latest" }, volumeRetention: "Delete" }));
  expect(await client.get("key")).toBe("saved");
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});

  // The restored etcd has a series of its own, so it prunes nothing of the lost one's.
  await client.put("key", "later");
  expect(await fire({ lockserver } as any, minute() + 1)).toBe("Complete");
  expect(await files()).toEqual([file, expect.any(String)]);
  const again = (file: string) => program({ backup, restoreFrom: { file }, volumeRetention: "Delete" });
  const ofSeries = file.replace(/[^/]*$/, "latest");
  const refusal = await failure(stack, "up", again(`${namespace}/topo/latest`));
  expect(refusal).toMatch(new RegExp(`ambiguous.*"${ofSeries}".*Nothing was deleted`));
  expect(await client.get("key")).toBe("later");

  await stack.up(again(ofSeries));
  expect(await client.get("key")).toBe("saved");
  expect(await files()).toEqual([file, expect.any(String), expect.stringMatching(/Z-topo-before-\w{8}\.db$/)]);
  await lockserver.remove();
});

test.concurrent("a bucket that does not work fails its update, and a claim takes a gzipped snapshot", async () => {
  const { lockserver, namespace, client, program, list } = await prepare();
  const stack = new Driver();
  const volumeClaimTemplate = { resources: { requests: { storage: "300Mi" } } };
  const onClaim = { backup: { schedule: NEVER, volumeClaimTemplate }, volumeRetention: "Delete" };
  await stack.up(program(onClaim));
  const schedule = async () => (await kube.get("CronJob", "topo-backup", namespace)).spec;
  const working = await schedule();
  const failureWith = (secretName: string) =>
    failure(stack, "up", program({ ...onClaim, backup: { schedule: NEVER, bucket: bucketAt("unused", secretName) } }));
  expect(await failureWith("absent")).toMatch(/cannot save snapshots to the bucket .*secret "absent" not found/);
  const denied = await failureWith("wrong");
  expect(denied).toMatch(/could not list the bucket: .*SignatureDoesNotMatch/);
  expect(denied + JSON.stringify(stack.entries)).not.toMatch("hunter2");
  expect(await schedule()).toEqual(working);

  await client.put("key", "saved");
  const local = join(cluster.dir, `${unique("saved")}.db`);
  expect(await command("snapshot", `${namespace}/topo`, "-o", local)).toMatchObject({ code: 0 });
  const { header }: any = await client.persist("maintenance/status", {});
  await client.put("key", "later");
  writeFileSync(`${local}.gz`, gzipSync(readFileSync(local)));
  const uploaded = await command("upload", `${namespace}/topo-backup`, "-i", `${local}.gz`, "--name", "saved.db");
  expect(uploaded).toMatchObject({ code: 0 });
  const zipping = (job: any) => {
    const { spec } = job.template;
    Object.assign(spec, {
      initContainers: [],
      containers: [{ ...spec.containers[0], command: ["gzip", "-k", "saved.db"] }],
    });
  };
  expect(await fire({ lockserver } as any, 1, zipping)).toBe("Complete");
  expect(await list()).toEqual([
    { file: "saved.db", size: readFileSync(local).length, revision: header.revision, savedAt: expect.any(String) },
    { file: "saved.db.gz", size: expect.any(Number), savedAt: expect.any(String) },
  ]);
  await stack.up(program({ ...onClaim, restoreFrom: { claimName: "topo-backup", file: "saved.db.gz" } }));
  expect(await client.get("key")).toBe("saved");
  await lockserver.remove();
});

test.concurrent("under auth the Jobs work, and a new stack with a new CA restores the keys and the users", async () => {
  const { lockserver, namespace, program } = await prepare();
  const [lost, stack] = [new Driver(), new Driver()];
  const settings = {
    tls: {},
    backup: { schedule: NEVER, bucket: bucketAt("with-users") },
    defrag: { schedule: NEVER, shellImage: BUSYBOX_IMAGE },
    volumeRetention: "Delete",
  };
  const as = async (secret: string, ...words: string[]) =>
    ctl(lockserver, await credentialsIn(lockserver, secret), ...words);
  const users = { gateway: { prefixes: ["/gateway/"] }, viewer: { prefixes: ["/"], readOnly: true } };
  await lost.up(program({ ...settings, users }));
  await as("topo-user-gateway", "put", "/gateway/key", "saved");
  await as("topo-root-1", "user", "add", "theirs:secret");
  expect(await fire({ lockserver } as any, minute())).toBe("Complete");
  expect((await runNow(namespace, "topo-defrag", "by-hand")).end).toBe("Complete");
  await kube.delete("Job", "by-hand", namespace, { propagationPolicy: "Background" });

  // The members trust the users' CA for their peers too, and the peers' port knows no users.
  const [{ status }] = await lockserver.pods();
  const askAsPeer = async (secret: string) => {
    const options = { ...(await credentialsIn(lockserver, secret)), checkServerIdentity: () => undefined };
    return new Promise((resolve) =>
      request({ ...options, host: status.podIP, port: 2382, path: "/members" }, (answer) =>
        resolve(answer.resume().statusCode),
      )
        .on("error", ({ code }: any) => resolve(code))
        .end(),
    );
  };
  expect(await askAsPeer("topo-user-viewer")).toMatch(/^(ECONNRESET|EPIPE)$/);

  await lost.destroy();
  await soon(async () => expect(await lockserver.inventory()).toEqual([]));
  const restoring = { ...settings, restoreFrom: { file: "latest" } };
  expect(await failure(stack, "up", program(restoring))).toMatch(/user name is empty.*rootPassword, or declare users/);
  await stack.up(program({ ...restoring, users: { gateway: users.gateway } }));
  expect(await as("topo-user-gateway", "get", "--print-value-only", "/gateway/key")).toBe("saved");
  expect((await as("topo-root-1", "user", "list")).split("\n")).toEqual(["gateway", "root", "theirs"]);
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});
  await lockserver.remove();
});

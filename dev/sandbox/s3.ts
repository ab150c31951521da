// A real S3 server, SeaweedFS, and the rclone that the product's image has.
import { randomBytes } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installTools } from "./conda";
import { Daemon, FRUGAL_GO, freePorts, removeOnExit } from "./processes";

export const RCLONE_VERSION = "1.73.3";

export interface S3Programs {
  rclone: string;
  weed: string;
}

export async function findS3Programs(): Promise<S3Programs> {
  return {
    rclone: join(await installTools([`rclone=${RCLONE_VERSION}`]), "rclone"),
    weed: join(await installTools(["seaweedfs=4.18"]), "weed"),
  };
}

export interface S3Server {
  endpoint: string;
  /** What a Secret has to hold. The keys may use the bucket `BUCKET`, and create no other. */
  keys: { AWS_ACCESS_KEY_ID: string; AWS_SECRET_ACCESS_KEY: string };
  /** The URL under which SeaweedFS's own file API shows that bucket. It goes through neither S3 nor rclone. */
  files: string;
  stop(): Promise<void>;
}

export const BUCKET = "backups";

/** Only the S3 gateway listens on `address`. The rest stays on loopback, and sends no telemetry. */
export async function startS3({ weed }: S3Programs, address = "127.0.0.1"): Promise<S3Server> {
  const dir = mkdtempSync(join(tmpdir(), "kube-storage-s3-"));
  const removeFolder = removeOnExit(dir);
  const [accessKey, secretKey] = [randomBytes(8).toString("hex"), randomBytes(20).toString("hex")];
  const actions = ["Read", "Write", "List", "Tagging"].map((action) => `${action}:${BUCKET}`);
  const identities = [{ name: "etcd", credentials: [{ accessKey, secretKey }], actions }];
  writeFileSync(join(dir, "s3.json"), JSON.stringify({ identities }));
  const names = ["s3", "filer", "master", "volume"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await freePorts(names.length);
  const flags = {
    dir,
    ip: "127.0.0.1",
    "master.telemetry": false,
    "master.peers": "none",
    "master.volumeSizeLimitMB": 64,
    "volume.max": 100,
    "volume.minFreeSpace": "100MiB",
    "filer.localSocket": join(dir, "filer.sock"),
    s3: true,
    "s3.ip.bind": address,
    "s3.config": join(dir, "s3.json"),
    "s3.localSocket": join(dir, "s3.sock"),
    "s3.port.iceberg": 0,
    ...Object.fromEntries(names.map((name, index) => [name, ports[index]])),
  };
  const command = [weed, "server", ...Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`)];
  const daemon = new Daemon("weed", dir, command, { cwd: dir, env: { PATH: process.env.PATH, ...FRUGAL_GO } });
  const [endpoint, files] = [`http://${address}:${ports[0]}`, `http://127.0.0.1:${ports[2]}/buckets/${BUCKET}`];
  const statusOf = (url: string, init?: RequestInit): Promise<number> =>
    fetch(url, init).then(
      ({ status }) => status,
      () => 0,
    );
  // The first file makes the bucket, and shows that there is a volume.
  await daemon.waitUntil(
    async () =>
      (await statusOf(endpoint)) > 0 && (await statusOf(`${files}/ready`, { method: "PUT", body: "yes" })) === 201,
  );
  const stop = (): Promise<void> => daemon.stop("SIGKILL").finally(removeFolder);
  return { endpoint, keys: { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey }, files, stop };
}

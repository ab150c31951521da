// Users and logins on real etcd, as etcdctl meets them.
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cli } from "../support/cli";
import { kube, sandbox, unique } from "../support/cluster";
import { killAfter } from "../support/interruptions";
import { step } from "../support/lifecycle";
import { type Lockserver, scenario } from "../support/lockserver";
import { holderOf } from "../support/roles";
import { credentialsIn, ctl, expectNoKey } from "../support/tls";

const users = { gateway: { prefixes: ["/gateway/", "ü"] }, viewer: { prefixes: [""], readOnly: true } };
const DENIED = "permission denied";
const UPDATE = { topo: "update" };

const newFile = () => join(sandbox.dir, unique("snapshot"));

async function holder(lockserver: Lockserver, secret: string) {
  const credentials = await credentialsIn(lockserver, secret);
  return (...words: string[]) => ctl(lockserver, credentials, ...words);
}

/** `defrag`, `snapshot` and `doctor`, with no more than their roles. */
async function expectCommandsToWork({ namespace }: Lockserver) {
  const env = await holderOf(["etcd-admin"], namespace);
  expect((await cli(["defrag", `${namespace}/topo`], "", env)).stdout).toMatch("Defragmented topo-0");
  expect((await cli(["snapshot", `${namespace}/topo`, "-o", newFile()], "", env)).stdout).toMatch(/^Saved/);
  expect((await cli(["doctor", "--json", "-n", namespace], "", sandbox.env)).stdout).not.toMatch(/etcd-refuses|quorum/);
}

scenario(
  "each user has its own keys, and one that is removed is locked out",
  { tls: {}, replicas: 1, users },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const secrets = ["topo-user-gateway", "topo-user-viewer", "topo-client-tls", "topo-root-1"];
    const [gateway, viewer, shared, root] = await Promise.all(secrets.map((name) => holder(lockserver, name)));
    for (const key of ["/gateway/a", "über"]) await gateway("put", key, "1");
    for (const key of ["/gateway", "/gateway0", "/other", "ý"])
      await expect(gateway("put", key, "1")).rejects.toThrow(DENIED);
    expect(await viewer("get", "--print-value-only", "über")).toBe("1");
    await expect(viewer("del", "/gateway/a")).rejects.toThrow(DENIED);
    await expect(shared("get", "/gateway/a")).rejects.toThrow(DENIED);

    await root("user", "add", "theirs:secret");
    await step(stack, program({ replicas: 3 }), UPDATE, () => expectCommandsToWork(lockserver));
    const { ca } = await credentialsIn(lockserver);
    const fewer = program({ replicas: 3, users: { gateway: { prefixes: ["/gateway/"], readOnly: true } } });
    await step(stack, fewer, UPDATE, async () => {
      await expect(viewer("get", "/gateway/a")).rejects.toThrow(DENIED);
      await expect(gateway("put", "/gateway/a", "2")).rejects.toThrow(DENIED);
      expect(await gateway("get", "--print-value-only", "/gateway/a")).toBe("1");
      expect(await kube.find("Secret", "topo-user-viewer", lockserver.namespace)).toBeUndefined();
      expect((await credentialsIn(lockserver)).ca).toBe(ca);
    });

    await step(stack, program({ replicas: 3, users: false }), UPDATE, async () => {
      expect([await shared("user", "list"), await shared("role", "list")]).toEqual(["theirs", ""]);
    });
    expectNoKey(JSON.stringify(stack.entries));
  },
);

scenario(
  "turning auth on never locks us out, at whatever write we are killed",
  { tls: {}, replicas: 1 },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const shared = await holder(lockserver, "topo-client-tls");
    const wanted = program({ users: { viewer: users.viewer } });
    // Each run goes on from the one before, and so dies one write further.
    let kills = 0;
    while (await killAfter(stack, wanted, 1)) kills++;
    expect(kills).toBeGreaterThan(10);
    await expect(shared("get", "key")).rejects.toThrow(DENIED);
    while (await killAfter(stack, program({ users: false }), 1)) kills++;
    expect(kills).toBeGreaterThan(20);
    await shared("put", "key", "value");
    expect((await stack.preview(program({ users: false }), { refresh: true })).changes).toEqual({});
  },
);

for (const [scheme, tls] of [
  ["plain HTTP", false],
  ["TLS", {}],
] as const) {
  scenario(
    `with root's password, over ${scheme}, members join and the commands work`,
    { replicas: 1, tls },
    async (scene) => {
      const { lockserver, stack, program } = scene;
      const { namespace } = lockserver;
      const password = "s3cr:et $(x) ü";
      const rootPassword = { name: "login", key: "password" };
      await kube.create("Secret", { metadata: { name: "login", namespace }, stringData: { password } });
      await stack.up(program({ rootPassword }));
      const credentials = tls ? await credentialsIn(lockserver) : "plain";
      await ctl(lockserver, credentials, "user", "add", "root", `--new-user-password=${password}`);
      await ctl(lockserver, credentials, "auth", "enable");
      await step(stack, program({ rootPassword, replicas: 3 }), UPDATE, () => expectCommandsToWork(lockserver));
      expect(JSON.stringify(stack.entries)).not.toMatch("s3cr");
    },
  );
}

scenario(
  "snapshot takes a pod's name, and a password or a certificate from files",
  { tls: {}, replicas: 1, users: {} },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const root = await holder(lockserver, "topo-root-1");
    await root("user", "add", "backup:secret");
    await root("user", "grant-role", "backup", "root");
    const folder = mkdtempSync(join(sandbox.dir, "credentials-"));
    const file = (content: string | Buffer) => {
      const path = join(folder, unique("file"));
      writeFileSync(path, content);
      return path;
    };
    const certificate = async (secret: string, save = (pem: string): string | Buffer => pem) => {
      const { ca, cert, key } = await credentialsIn(lockserver, secret);
      return ["--cacert", file(save(ca)), "--cert", file(save(cert)), "--key", file(save(key))];
    };
    const snapshot = async (...flags: string[]) => {
      const { stdout, stderr } = await cli(
        ["snapshot", `${lockserver.namespace}/topo-0`, "-o", newFile(), ...flags],
        "",
        sandbox.env,
      );
      return stdout + stderr;
    };
    const asOnWindows = (text: string) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
    const nobody = await certificate("topo-client-tls");
    expect(await snapshot(...(await certificate("topo-root-1", asOnWindows)))).toMatch(/^Saved/);
    expect(await snapshot(...nobody, "--user", "backup", "--password-file", file(asOnWindows("secret\n")))).toMatch(
      /^Saved/,
    );
    expect(await snapshot(...nobody)).toMatch(/user not found.*root role/);
    await root("user", "add", "reader:secret");
    expect(await snapshot(...nobody, "--user", "reader", "--password-file", file("secret"))).toMatch(
      /permission denied.*root role/,
    );
    expect(await snapshot(...nobody, "--user", "backup", "--password-file", file("wrong"))).toMatch(
      /authentication failed.*"backup"/,
    );
    expect(await snapshot(...(await certificate("topo-root-1", btoa)))).toMatch("is not in PEM");
    expect(await snapshot(...nobody, "--password-secret", "absent/key")).toMatch('no Secret "absent"');
    expect(await snapshot("--cert", "a")).toMatch("go together");
    const defrag = await cli(["defrag", `${lockserver.namespace}/topo-0`], "", sandbox.env);
    expect(defrag.stderr).toMatch("none of the etcds that this package manages");
  },
);

// An EtcdLockserver's users on the model. tests/cluster/lockserver-users.test.ts holds the model to real etcd.
import { X509Certificate } from "node:crypto";
import { ModelLockserver, programOf } from "../model/lockserver";
import { isWrite } from "../support/relay";
import { KILLED, Tripwire } from "../support/tripwire";

const users = { gateway: { prefixes: ["/gateway/"] }, viewer: { prefixes: ["/"], readOnly: true } };
const one = { users: { gateway: users.gateway } };
const refresh = { refresh: true };

const authOf = ({ cluster, server }: ModelLockserver) =>
  cluster.node.etcdsOn(server.list("PersistentVolumeClaim"))[0].auth;
const secretsOf = ({ server }: ModelLockserver) => server.list("Secret").map(({ metadata }) => metadata.name);
const certificateIn = (site: ModelLockserver, name: string) =>
  new X509Certificate(atob(site.get("Secret", name).data["tls.crt"]));

async function expectSettled(site: ModelLockserver, settings: any, options = {}) {
  expect((await site.up(settings, options)).errors()).toBe("");
  const [auth, names] = [authOf(site), Object.keys(settings.users || {})];
  expect({ isOn: auth.isOn, users: [...auth.users.keys()].sort(), roles: auth.roles.size }).toEqual(
    settings.users
      ? { isOn: true, users: [...names, "root"].sort(), roles: names.length + 2 }
      : { isOn: false, users: [], roles: 0 },
  );
  expect(secretsOf(site).filter((name) => /-(user|root)-/.test(name))).toHaveLength(
    settings.users ? names.length + 1 : 0,
  );
  const preview = await site.preview(settings, refresh);
  expect([preview.changes, preview.errors()]).toEqual([{}, ""]);
  expect(site.cluster.node.lostQuorums).toEqual([]);
}

// KUBE_STORAGE_ALL_SEQUELS kills after every write. Otherwise the last number says how far apart the kills are.
describe.each([
  ["turning auth on", {}, one, 5],
  ["turning auth off", one, { users: false }, 5],
  ["turning TLS and auth on", { tls: false }, { tls: {}, ...one }, 13],
  ["turning TLS and auth off", { tls: {}, ...one }, { tls: false, users: false }, 13],
  ["a new CA under auth", one, { ...one, tls: { caGeneration: 2 } }, 23],
] as const)("%s, killed after a write", (_name, before, after, quickStride) => {
  test.each(["running again", "undoing the edit"])("%s ends well", async (sequel) => {
    const isUndo = sequel === "undoing the edit";
    const stride = process.env.KUBE_STORAGE_ALL_SEQUELS ? 1 : quickStride;
    for (let nth = Math.ceil(stride / (isUndo ? 1.5 : 3)); ; nth += stride) {
      const site = await ModelLockserver.create(before);
      let writes = 0;
      const tripwire = new Tripwire({ after: (request) => isWrite(request) && ++writes === nth });
      const errors = (await site.up(after, { tripwire })).errors();
      expect(errors).toMatch(writes < nth ? /^$/ : KILLED);
      if (writes < nth) return expect(nth).toBeGreaterThan(8);
      await expectSettled(site, isUndo ? before : after, { refresh: isUndo || nth % 2 === 0 }).catch((error) => {
        error.message = `After write ${nth}: ${error.message}`;
        throw error;
      });
    }
  });
});

test("members are added, moved and restarted while auth is on", async () => {
  const site = await ModelLockserver.create({ users });
  site.server.create("StorageClass", { ...site.server.get("StorageClass", "fast"), metadata: { name: "slow" } });
  await expectSettled(site, { users, replicas: 5 });
  await expectSettled(site, {
    users,
    allowVolumeMigration: true,
    volume: { storageClassName: "slow" },
    annotations: { a: "b" },
  });
});

test("each user has a Secret with a certificate in its name, and no member restarts for them", async () => {
  const site = await ModelLockserver.create();
  const warnings = (await site.preview({ users })).warnings();
  expect(warnings).toMatch(/topo-client-tls are locked out.*declare the user "topo-client"/);
  expect((await site.preview({ users: { "topo-client": { prefixes: [""] } } })).warnings()).not.toMatch("locked out");
  await site.up({ users });
  expect(site.writes.filter(({ target }) => /^pods|^statefulsets/.test(target))).toEqual([]);
  expect(site.stack.outputs("topo").userSecretNames).toEqual({
    gateway: "topo-user-gateway",
    viewer: "topo-user-viewer",
  });
  expect(certificateIn(site, "topo-user-viewer").subject).toBe("CN=viewer");
});

test.each([
  ["etcd:v3.5.4", true],
  ["etcd:v3.5.5", false],
])("%s is said to mislay the tokens of a member that joins: %s", async (image, isSaid) => {
  const preview = await new ModelLockserver().preview({ users, image });
  expect(preview.warnings().includes("refuse every password")).toBe(isSaid);
});

test("leaving users out is refused, also in a create from kept claims", async () => {
  const site = await ModelLockserver.create({ users });
  const message = /users: is left out.*users: \{\}.*users: false/;
  expect((await site.preview()).errors()).toMatch(message);
  await site.stack.destroy();
  expect(secretsOf(site)).toEqual([]);
  site.cluster.settle();
  site.cluster.node.lostQuorums.length = 0;
  expect((await site.up()).errors()).toMatch(message);
  await expectSettled(site, { users: false });
  await expectSettled(site, {});
});

test.each([
  ["a lost certificate of root's", (site) => site.server.remove(site.get("Secret", "topo-root-1"))],
  ["auth that was turned off", (site) => Object.assign(authOf(site), { isOn: false })],
  ["a user who was deleted", (site) => authOf(site).users.delete("viewer")],
  ["a user who was made root", (site) => authOf(site).users.get("viewer").roles.push("root")],
  [
    "a right that was widened",
    (site) => (authOf(site).roles.get("pulumi-kube-storage/users/viewer")[0].permType = "READWRITE"),
  ],
] as [string, (site: ModelLockserver) => unknown][])("%s is drift, and is mended", async (_name, spoil) => {
  const site = await ModelLockserver.create({ users });
  const before = authOf(site).copy();
  spoil(site);
  expect((await site.preview({ users }, refresh)).changes).toEqual({ topo: "update" });
  await expectSettled(site, { users }, refresh);
  expect(authOf(site)).toEqual(before);
});

test("auth and users that were there before stay as they are", async () => {
  const site = await ModelLockserver.create();
  const auth = Object.assign(authOf(site), { isOn: true });
  auth.users.set("root", { password: "secret", roles: ["root"] }).set("gateway", { password: "other", roles: [] });
  const before = auth.copy();
  const rootPassword = { name: "login", key: "password" };
  expect((await site.up({ rootPassword })).errors()).toMatch('there is no Secret "login" with the key "password"');
  site.server.create("Secret", {
    metadata: { name: "login", namespace: "default" },
    data: { password: btoa("secret\n") },
  });
  expect((await site.up({ rootPassword })).errors()).toMatch(/authentication failed.*ends in a line break/);
  site.edit("Secret", "login", { data: { password: btoa("secret") } });
  expect((await site.up({ rootPassword, replicas: 5 })).errors()).toBe("");
  expect((await site.up({ rootPassword })).errors()).toBe("");

  expect((await site.preview({ rootPassword, users })).errors()).toMatch('somebody else has added "gateway"');
  expect((await site.up({ users: { viewer: users.viewer } })).errors()).toBe("");
  expect((await site.up({ users: false })).errors()).toMatch("we could no longer log in");
  expect((await site.up({ users: false, rootPassword })).errors()).toBe("");
  expect([auth, secretsOf(site)]).toEqual([before, expect.not.arrayContaining(["topo-root-1"])]);
  expect((await site.up({})).errors()).toMatch("refuses our requests");
  expect(JSON.stringify(site.stack.entries)).not.toMatch(/"secret"|token of/);
});

test("further names go into the server certificate and out of it, and no member restarts", async () => {
  const site = await ModelLockserver.create();
  for (const names of [["etcd", "etcd.apps.svc", "10.0.0.9"], ["etcd.apps.svc"], undefined]) {
    expect((await site.up({ extraCertificateNames: names })).errors()).toBe("");
    expect(site.writes.map(({ target }) => target)).toEqual(["secrets/topo-server-1"]);
    const certificate = certificateIn(site, "topo-server-1");
    const held = [
      certificate.checkHost("etcd"),
      certificate.checkHost("etcd.apps.svc"),
      certificate.checkIP("10.0.0.9"),
    ];
    expect(held.filter(Boolean)).toEqual(names ?? []);
    expect((await site.preview({ extraCertificateNames: names }, refresh)).changes).toEqual({});
  }
});

test.each([
  [{ users: { root: users.viewer } }, "users.root: is a name that etcd itself uses"],
  [{ users: { "topo-peer": users.viewer } }, "is a name that etcd itself uses"],
  [{ users: { Gateway: users.viewer } }, "the key must be at most 63 lowercase"],
  [{ users: { gateway: { prefixes: [] } } }, "prefixes: is required"],
  [{ users: { gateway: { prefixes: "/a" } } }, "must be a list"],
  [{ users: true }, "must be an object of users, or false"],
  [{ users, tls: false }, "this etcd has no TLS"],
  [{ users, image: "etcd:v3.3.13" }, "needs etcd 3.4 or later"],
  [{ users, tls: { serverSecretName: "a", peerSecretName: "b", clientSecretName: "c" } }, "needs a CA to issue from"],
  [{ extraCertificateNames: ["http://etcd:2379"] }, "without a scheme or a port"],
  [{ rootPassword: "hunter2" }, "must be an object with name and key"],
])("%j is refused", async (settings, message) => {
  const errors = (await new ModelLockserver().stack.preview(programOf(settings), { mayFail: true })).errors();
  expect(errors).toMatch(message);
  expect(errors).not.toMatch("hunter2");
});

test("a new etcd gets its client Service only once its auth is on", async () => {
  const site = new ModelLockserver();
  const whileOpen = new Set<boolean>();
  site.cluster.others.push(() => {
    const [etcd] = site.cluster.node.etcdsOn(site.server.list("PersistentVolumeClaim"));
    if (etcd && !etcd.auth.isOn) whileOpen.add(!!site.server.find("Service", "topo-client", "default"));
  });
  await expectSettled(site, { users });
  expect([[...whileOpen], site.get("Service", "topo-client").spec.ports.length]).toEqual([[false], 1]);
});

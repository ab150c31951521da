// A create finds the claims of an earlier resource.
import { argsOf, ModelLockserver, programOf } from "../model/lockserver";
import { isWrite } from "../support/relay";
import { KILLED, Tripwire } from "../support/tripwire";

const volumeClaimTemplate = { storageClassName: "fast", resources: { requests: { storage: "1Gi" } } };
const settings = (volumeRetention: string) => ({
  replicas: 1,
  tls: false,
  volumeRetention: "Delete",
  backup: { schedule: "0 * * * *", volumeClaimTemplate, volumeRetention },
});

describe.each(["topo", "renamed"])("kept snapshots, under the resource name %s", (resource) => {
  const program = (args: object) => ({ [resource]: { type: "EtcdLockserver", args: argsOf(args) } });
  const hasSnapshots = ({ server }: ModelLockserver) =>
    !!server.find("PersistentVolumeClaim", "topo-backup", "default");

  async function destroyed() {
    const topo = await ModelLockserver.create(settings("Retain"));
    await topo.stack.up({});
    topo.cluster.settle();
    return topo;
  }

  test("the consent is refused without adopt, and the snapshots stay", async () => {
    const topo = await destroyed();
    const result = await topo.stack.up(program(settings("Delete")), { mayFail: true });
    expect(result.errors()).toMatch("finds data that was to be kept in topo-backup");
    await topo.stack.up({});
    expect(hasSnapshots(topo)).toBe(true);
  });

  test.each([
    ["adopt gives the consent", { ...settings("Delete"), adopt: true }, false],
    ['"Retain" takes the claim over, and keeps it', settings("Retain"), true],
  ])("%s", async (_what, args, stays) => {
    const topo = await destroyed();
    await topo.stack.up(program(args));
    await topo.stack.up({});
    topo.cluster.settle();
    expect(hasSnapshots(topo)).toBe(stays);
  });
});

describe("the kept claims of removed members, under another resource name", () => {
  const program = (args: object) => ({ renamed: { type: "EtcdLockserver", args: argsOf({ tls: false, ...args }) } });
  const uidOf = (topo: ModelLockserver) => topo.get("PersistentVolumeClaim", "data-topo-1").metadata.uid;

  async function destroyed() {
    const topo = await ModelLockserver.create({ tls: false });
    await topo.stack.up(programOf({ tls: false, replicas: 1 }));
    await topo.stack.up({});
    topo.cluster.settle();
    return topo;
  }

  test("come with the others, and make way for new members while their disks stay", async () => {
    const topo = await destroyed();
    const { metadata, spec } = topo.get("PersistentVolumeClaim", "data-topo-1");
    await topo.stack.up(program({ replicas: 1 }));
    await topo.stack.up(program({ replicas: 3 }));
    expect(uidOf(topo)).not.toBe(metadata.uid);
    expect(topo.server.get("PersistentVolume", spec.volumeName).spec.persistentVolumeReclaimPolicy).toBe("Retain");
  });

  test("are left alone if another stack has them, and the error's advice works", async () => {
    const topo = await destroyed();
    const annotations = { "pulumi-kube-storage/stack": "other/stack", "pulumi-kube-storage/token": "theirs" };
    topo.edit("PersistentVolumeClaim", "data-topo-1", { metadata: { annotations } });
    const uid = uidOf(topo);
    await topo.stack.up(program({ replicas: 1 }));
    const refused = await topo.stack.up(program({ replicas: 3 }), { mayFail: true, refresh: true });
    expect(refused.errors()).toMatch(/^[^\n]*needs the name of the claim data-topo-1 .* delete it\.$/);
    expect(uidOf(topo)).toBe(uid);
    topo.server.delete("PersistentVolumeClaim", "data-topo-1", "default");
    topo.cluster.settle();
    await topo.stack.up(program({ replicas: 3 }));
  });
});

test.each([
  ["a forced replace", "topo", {}, { replace: ["topo"] }],
  ["an adoption", "renamed", { adopt: true }, {}],
])("%s ends a move that was killed, once the program allows that", async (_what, resource, args, options) => {
  const topo = await ModelLockserver.create({ tls: false });
  const keys = () => topo.cluster.node.keysOf([0, 1, 2].map((n) => topo.get("Pod", `topo-${n}`)));
  keys().set("key", "value");
  const tripwire = new Tripwire({ after: (sent) => isWrite(sent) && /DELETE.*claims/.test(sent.method + sent.path) });
  const killed = await topo.up({ tls: false, size: "5Gi", allowVolumeMigration: true }, { tripwire });
  expect(killed.errors()).toContain(KILLED);
  topo.cluster.settle();

  const up = (more: object) => {
    const program = {
      [resource]: { type: "EtcdLockserver", args: argsOf({ tls: false, size: "5Gi", ...args, ...more }) },
    };
    return topo.stack.up(program, { mayFail: true, ...options });
  };
  expect((await up({})).errors()).toMatch("halfway through a move to new volumes. Set allowVolumeMigration: true");
  expect((await up({ allowVolumeMigration: true })).errors()).toBe("");
  const sizes = topo.server.list("PersistentVolumeClaim").map(({ spec }) => spec.resources.requests.storage);
  expect([sizes, keys().get("key")]).toEqual([["5Gi", "5Gi", "5Gi"], "value"]);
});

test("a create that finds a join halfway asks for a number of members that can be declared", async () => {
  const topo = await ModelLockserver.create({ tls: false });
  await topo.up({ tls: false, replicas: 1 });
  const isSecond = (sent: any) => sent.method === "POST" && sent.body.metadata?.name === "data-topo-1";
  const tripwire = new Tripwire({ after: (sent) => isWrite(sent) && isSecond(sent) });
  expect((await topo.up({ tls: false }, { tripwire })).errors()).toContain(KILLED);
  await topo.stack.up({});
  topo.cluster.settle();
  expect((await topo.up({ tls: false })).errors()).toMatch("Declare replicas: 1 first.");
  expect((await topo.up({ tls: false, replicas: 1 }, { refresh: true })).errors()).toBe("");
});

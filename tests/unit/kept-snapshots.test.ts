// A destroy has deleted the data and kept the snapshots, and the same lockserver is declared again with "Delete".
import { argsOf, ModelLockserver } from "../model/lockserver";

const volumeClaimTemplate = { storageClassName: "fast", resources: { requests: { storage: "1Gi" } } };
const settings = (volumeRetention: string) => ({
  replicas: 1,
  tls: false,
  volumeRetention: "Delete",
  backup: { schedule: "0 * * * *", volumeClaimTemplate, volumeRetention },
});

describe.each(["topo", "renamed"])("under the resource name %s", (resource) => {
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

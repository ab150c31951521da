import { FaultProxy } from "../../dev/proxy";
import { cli } from "../support/cli";
import { eventually, sandbox } from "../support/cluster";
import { Etcd } from "../support/etcd";
import { step } from "../support/lifecycle";
import { type Lockserver, scenario, within } from "../support/lockserver";
import { holderOf, inOneNamespace } from "../support/roles";

const MIB = 1024 * 1024;
const quota = (bytes: number) => ({ extraFlags: { "quota-backend-bytes": String(bytes) } });
const patient = within("4m");
const VALUE = "x".repeat(100_000);

/** Overwrites one key until etcd raises its alarm. */
async function fill(lockserver: Lockserver) {
  const [pod] = await lockserver.pods();
  const etcd = new Etcd([`${pod.status.podIP}:2379`]);
  await eventually(() => expect(etcd.ctl("put", "key", VALUE)).rejects.toThrow(/space exceeded/));
  await eventually(async () => expect(await etcd.ctl("alarm", "list")).toMatch("NOSPACE"));
}

async function codesFromDoctor({ namespace }: Lockserver, env = { KUBECONFIG: sandbox.kubeconfig }) {
  const { stdout } = await cli(["doctor", "--namespace", namespace, "--json"], "", env);
  return JSON.parse(stdout).findings.flatMap(({ code }) => (code.startsWith("etcd-") ? code : []));
}

scenario("a refresh and doctor show NOSPACE, and defrag clears it", quota(MIB), async (scene) => {
  const { lockserver, stack, program } = scene;
  const { etcd, namespace } = lockserver;
  await stack.up(program({}, patient));
  expect(await codesFromDoctor(lockserver)).toEqual([]);
  await fill(lockserver);
  const advice = `has a NOSPACE alarm, and takes no writes. Run \`kube-storage defrag ${namespace}/topo\``;
  expect((await stack.refresh()).warnings()).toContain(advice);
  expect(await codesFromDoctor(lockserver)).toEqual(["etcd-no-space"]);

  const reader = await holderOf([inOneNamespace("preview")], namespace);
  expect((await cli(["doctor", "-n", namespace], "", reader)).stderr).toMatch("etcd's alarms were not checked");
  const refused = await cli(["defrag", `${namespace}/topo`], "", reader);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("pods/portforward") });

  const before = await lockserver.identity();
  const admin = await holderOf(["etcd-admin"], namespace);
  const { code, stdout, stderr } = await cli(["defrag", `${namespace}/topo`], "", admin);
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout.match(/Defragmented topo-\d/g)).toHaveLength(3);
  expect(await etcd.ctl("alarm", "list")).toBe("");
  expect(await etcd.get("key")).toBe(VALUE);
  await etcd.ctl("put", "after", "defrag");
  expect(await lockserver.identity()).toEqual(before);
  expect((await cli(["defrag", `${namespace}/topo`], "", admin)).code).toBe(0);
});

scenario("an up that raises the quota ends with a cluster that takes writes", quota(MIB), async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  await fill(lockserver);
  await step(stack, program(quota(64 * MIB), patient), { topo: "update" }, async () => {
    expect(await lockserver.etcd.ctl("alarm", "list")).toBe("");
    expect(await lockserver.etcd.ctl("put", "key", "small")).toBe("OK");
  });
});

scenario(
  "a database near its quota and a CORRUPT alarm are shown",
  { replicas: 1, ...quota(4 * MIB) },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const { etcd, namespace } = lockserver;
    await stack.up(program());
    await eventually(async () => {
      await etcd.ctl("put", "key", VALUE);
      expect(await codesFromDoctor(lockserver)).toEqual(["etcd-nearly-full"]);
    });
    expect((await stack.refresh()).warnings()).toMatch("near its quota of 4Mi");

    const [pod] = await lockserver.pods();
    const [{ id }] = await etcd.members();
    const body = JSON.stringify({ action: "ACTIVATE", alarm: "CORRUPT", memberID: String(BigInt(`0x${id}`)) });
    expect((await fetch(`http://${pod.status.podIP}:2379/v3/maintenance/alarm`, { method: "POST", body })).ok).toBe(
      true,
    );
    expect(await codesFromDoctor(lockserver)).toContain("etcd-corrupt");
    expect((await stack.refresh()).warnings()).toMatch("has a CORRUPT alarm on topo-0");
    const refused = await cli(["defrag", `${namespace}/topo`], "", { KUBECONFIG: sandbox.kubeconfig });
    expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("Nothing was changed") });
  },
);

scenario("a roll and defrag move the leadership first, and defrag needs every member", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  const id = `${lockserver.namespace}/topo`;
  await stack.up(program({}, patient));
  const proxy = await FaultProxy.start(sandbox);
  const env = { KUBECONFIG: proxy.kubeconfig };
  const calls = () => proxy.writes.map(({ method, path }) => `${method} ${path.replace(/.*\/pods\//, "")}`);
  const handedOver = () => calls().findIndex((call) => call.endsWith("transfer-leadership"));
  const leader = () => /topo-\d/.exec(calls()[handedOver()])?.[0];
  try {
    await stack.up(program({ extraLabels: { a: "b" } }, patient), { env });
    expect(calls()[handedOver() + 1]).toBe(`DELETE ${leader()}`);

    proxy.reset();
    expect((await cli(["defrag", id], "", env)).code).toBe(0);
    expect(calls().slice(handedOver() + 1)).toEqual([
      `PATCH ${leader()}`,
      `POST ${leader()}/portforward/v3/maintenance/defragment`,
      `PATCH ${leader()}`,
    ]);

    proxy.reset();
    proxy.intercept = ({ path }) => (path.includes("/pods/topo-1/portforward/") ? "drop" : "forward");
    expect(await cli(["defrag", id], "", env)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching("cannot spare"),
    });
    expect(proxy.writes).toEqual([]);
  } finally {
    await proxy.stop();
  }
});

test.each([[[]], [["topo"]], [["a/b/c"]], [["a/b,c=d"]]])("defrag %j is a bad command line", async (args) => {
  expect(await cli(["defrag", ...args])).toMatchObject({ code: 64, stderr: expect.stringContaining("NAMESPACE/NAME") });
});

test("defrag names an etcd that it cannot find", async () => {
  const { code, stderr } = await cli(["defrag", "default/absent"], "", { KUBECONFIG: sandbox.kubeconfig });
  expect([code, stderr]).toEqual([1, expect.stringContaining('No etcd named "default/absent"')]);
});

import { ModelLockserver } from "../model/lockserver";
import { expectEmptyPlan } from "../support/lifecycle";

const portsOf = (topo: ModelLockserver, role: string) =>
  Object.fromEntries(topo.get("Service", `topo-${role}`).spec.ports.map(({ name, targetPort }) => [name, targetPort]));

test("the peer Service has a port for metrics exactly while the pods have one", async () => {
  const topo = await ModelLockserver.create({ tls: false });
  for (const metricsPort of [2381, 9090, undefined]) {
    expect((await topo.up({ tls: false, metricsPort })).errors()).toBe("");
    expect(portsOf(topo, "peer")).toEqual({ peer: 2380, client: 2379, metrics: metricsPort });
    expect(portsOf(topo, "client")).toEqual({ client: 2379 });
    await expectEmptyPlan(topo.stack);
  }
});

test("the Service of an earlier release gets the port after a refresh, and no member restarts", async () => {
  const settings = { tls: false, metricsPort: 2381 };
  const topo = await ModelLockserver.create(settings);
  topo.edit("Service", "topo-peer", { spec: { ports: topo.get("Service", "topo-peer").spec.ports.slice(0, 2) } });
  expect((await topo.preview(settings)).changes).toEqual({});
  await topo.stack.refresh();
  expect(topo.stack.outputs("topo").incomplete).toBe("the Service topo-peer lacks the port metrics");
  expect((await topo.up(settings)).changes).toEqual({ topo: "update" });
  expect(topo.writes.map(({ target }) => target)).toEqual(["services/topo-peer"]);
  await expectEmptyPlan(topo.stack);
});

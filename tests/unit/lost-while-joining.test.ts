// The only voter loses its volume while a killed update has left a second member halfway through joining.
import { ModelLockserver } from "../model/lockserver";
import { isWrite } from "../support/relay";
import { KILLED, Tripwire } from "../support/tripwire";

test.each([
  ["knows nothing of the second claim", false, "lost all of its volumes"],
  ["has recorded the second claim", true, "topo-0 has lost its data, and the other members are no quorum"],
])("no repair is promised if state %s", async (_what, refreshesFirst, message) => {
  const topo = await ModelLockserver.create({ tls: false, replicas: 1 });
  const tripwire = new Tripwire({ after: (sent) => isWrite(sent) && sent.body?.spec?.replicas === 2 });
  expect((await topo.up({ tls: false }, { tripwire })).errors()).toContain(KILLED);
  topo.cluster.settle();
  if (refreshesFirst) await topo.stack.refresh();
  topo.server.delete("PersistentVolumeClaim", "data-topo-0", "default");
  topo.server.delete("Pod", "topo-0", "default");
  topo.cluster.settle();

  const errors = (await topo.up({ tls: false }, { refresh: true })).errors();
  expect(errors).toMatch(message);
  expect(errors).not.toMatch("repairs it");
});

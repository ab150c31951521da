// The client Service sends nobody to a member that is about to stop, or to a learner, however the update ends.
import { eventually, kube } from "../support/cluster";
import { isReady } from "../support/etcd";
import { kill } from "../support/interruptions";
import { step } from "../support/lifecycle";
import { type Lockserver, scenario } from "../support/lockserver";
import { expectMembers } from "../support/members";

/** The pods that the Service's selector chooses, Ready or not. */
async function selected(lockserver: Lockserver) {
  const { selector } = (await lockserver.service("client")).spec;
  expect((await lockserver.budget()).spec.selector.matchLabels).toEqual(selector);
  const labels = Object.entries(selector).map((pair) => pair.join("="));
  return (await kube.list("Pod", lockserver.namespace, labels.join())).map(({ metadata }) => metadata.name);
}

scenario(
  "a learner that a killed update has left is not in the Service",
  { replicas: 1 },
  async ({ lockserver, stack, program }) => {
    await stack.up(program());
    await kill(stack, program({ replicas: 3 }), ({ body }) => JSON.stringify(body).includes("invitation"));
    await eventually(async () => expect(await lockserver.etcd.ctl("member", "list")).toMatch(/started, topo-1,.*true/));
    expect(await selected(lockserver)).toEqual(["topo-0"]);

    await stack.up(program({ replicas: 3 }));
    await expectMembers(lockserver, 3);
    expect(await selected(lockserver)).toEqual(["topo-0", "topo-1", "topo-2"]);

    await kill(stack, program(), ({ path }) => path.includes("/pods/topo-2?"));
    expect([await selected(lockserver), (await lockserver.pods()).map(isReady)]).toEqual([
      ["topo-0", "topo-1"],
      [true, true, true],
    ]);
    const verify = async () => expect(await selected(lockserver)).toEqual(["topo-0", "topo-1", "topo-2"]);
    const { preview } = await step(stack, program({ replicas: 3 }), { topo: "update" }, verify, { refresh: true });
    expect(preview.output).toMatch("topo-2 is out of the client Service");
  },
);

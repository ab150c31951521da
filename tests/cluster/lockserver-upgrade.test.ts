// The sandbox has etcd 3.3 and 3.4 alone, so this needs the three later releases in KUBE_STORAGE_ETCDS.
import { eventually } from "../support/cluster";
import { step } from "../support/lifecycle";
import { scenario, within } from "../support/lockserver";
import { expectMembers, whileServing } from "../support/members";

const describeWithReleases = process.env.KUBE_STORAGE_ETCDS ? describe : describe.skip;

describeWithReleases("with etcd's later releases", () => {
  scenario("3.5 is upgraded to 3.6 and then to 3.7 while it serves", {}, async ({ lockserver, stack, program }) => {
    // Without a snapshot on 3.6, 3.7 would replay what 3.5 wrote, and crash.
    const flagsOf = (version: string) => (version.startsWith("3.6") ? { "snapshot-count": "1" } : {});
    const on = (version: string) =>
      program({ image: `gcr.io/etcd-development/etcd:v${version}`, extraFlags: flagsOf(version) }, within("2m"));
    const expectVersion = (version: string) => async () => {
      const minor = version.replace(/\d+$/, "");
      await eventually(async () => {
        for (const { status } of await lockserver.pods()) {
          const answer: any = await (await fetch(`http://${status.podIP}:2379/version`)).json();
          expect([answer.etcdserver.startsWith(minor), answer.etcdcluster]).toEqual([true, `${minor}0`]);
        }
      });
      await expectMembers(lockserver, 3);
    };
    await step(stack, on("3.5.33"), { topo: "create" }, expectVersion("3.5.33"));
    await whileServing(lockserver, async () => {
      for (const version of ["3.6.14", "3.7.1"])
        await step(stack, on(version), { topo: "update" }, expectVersion(version));
    });
  });
});

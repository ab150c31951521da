// The schedule of defragmentations, with real pods, DNS and TLS. lockserver.test.ts imports it, so that they wait together.
import { BUSYBOX_IMAGE } from "../../dev/cluster/images";
import { kube } from "../support/cluster";
import { defragsIn, fragment, MIB, sizeIn } from "../support/fragments";
import { failure } from "../support/lifecycle";
import { metricsOf, runNow, siteScenario, soon } from "../support/nodes";

/** This cluster's busybox is linked statically. */
const every = (schedule: string) => ({ defrag: { schedule, shellImage: BUSYBOX_IMAGE } });

siteScenario(
  "nothing is defragmented while a member is down, and then every database shrinks under writes",
  { tls: {}, metricsPort: 2381, ...every("0 0 29 2 *") },
  async (site) => {
    const { namespace, client, lockserver, stack } = site;
    const pages = async () => Promise.all((await lockserver.pods()).map(metricsOf));
    expect(await failure(stack, "preview", site.program(every("61 * * * *")))).toMatch(/topo-defrag.*spec.schedule/s);
    const slices = await kube.list("EndpointSlice", namespace, "kubernetes.io/service-name=topo-peer");
    expect(slices.flatMap(({ ports }) => ports)).toContainEqual(
      expect.objectContaining({ name: "metrics", port: 2381 }),
    );

    await fragment(client.persist.bind(client), pages, soon);
    const before = await lockserver.identity();
    // It is not the first to be defragmented, whichever member leads.
    const frozen = site.etcdProcess(2);
    process.kill(frozen, "SIGSTOP");
    const refused = await runNow(namespace, "topo-defrag", "by-hand").finally(() => process.kill(frozen, "SIGCONT"));
    expect(refused).toEqual({
      end: "Failed",
      log: expect.stringMatching(/Error: https:\/\/topo-2\..* is not a healthy voter/),
    });
    expect((await pages()).map(defragsIn)).toEqual([0, 0, 0]);

    await soon(async () => expect(await site.inService()).toHaveLength(3));
    const stopped = await site.whileWriting(async () => {
      await site.up(every("* * * * *"));
      await soon(async () =>
        expect((await kube.get("CronJob", "topo-defrag", namespace)).status.lastSuccessfulTime).toBeDefined(),
      );
    });
    for (const page of await pages()) expect(sizeIn(page)).toBeLessThan(MIB);
    expect([stopped, await lockserver.identity()]).toEqual([[], before]);
    await site.expectSettled();
  },
);

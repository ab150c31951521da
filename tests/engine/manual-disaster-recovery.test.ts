import { followPage, NOT_DURING_THE_TEST } from "../manual/walker";
import { createNamespace, eventually, kube } from "../support/cluster";
import { createFolderClass, startedEmpty } from "../support/etcd";
import { credentialsIn, ctl } from "../support/tls";

const MEMBERS = ["global-0", "global-1", "global-2"];

async function loseVolumes(namespace: string, members: string[]) {
  const uidsNow = async () => (await kube.list("PersistentVolumeClaim", namespace)).map((claim) => claim.metadata?.uid);
  const claims = await Promise.all(members.map((pod) => kube.get("PersistentVolumeClaim", `data-${pod}`, namespace)));
  for (const pod of members) await kube.delete("PersistentVolumeClaim", `data-${pod}`, namespace);
  for (const pod of members) await kube.delete("Pod", pod, namespace);
  for (const { metadata } of claims) await eventually(async () => expect(await uidsNow()).not.toContain(metadata?.uid));
  await startedEmpty(members, namespace);
}

test("each section of the page brings back exactly the keys of its snapshot", async () => {
  const namespace = await createNamespace("disaster", { "pod-security.kubernetes.io/enforce": "restricted" });
  // The page's lockserver has TLS. These are as much of it as `ctl` needs.
  const reaching = (selector: string): any => ({
    namespace,
    address: `global-client.${namespace}.svc:2379`,
    pods: () => kube.list("Pod", namespace, selector),
  });
  const ask = (args: string[], through = reaching("!job-name")) =>
    eventually(async () => ctl(through, await credentialsIn(through, "global-client-tls"), ...args));
  const etcd = { put: (key: string, value: string) => ask(["put", key, value]) };
  const contents = () => ask(["get", "--prefix", "/"]);
  const expectRestored = async (expected: string) => {
    expect(await contents()).toBe(expected);
    const { members } = JSON.parse(await ask(["member", "list", "-w", "json"]));
    expect(members.map(({ name }) => name).sort()).toEqual(MEMBERS);
  };
  let survived: string;

  await followPage("docs/guides/disaster-recovery.md", {
    rename: { backend: namespace, fast: await createFolderClass(), ...NOT_DURING_THE_TEST },
    sections: {
      "All volumes are lost": async (follow, project) => {
        for (let key = 0; key < 20; key++) await etcd.put(`/keyspaces/${key}`, `shard ${key}`);
        const saved = await contents();
        expect(saved.split("\n")).toHaveLength(40);
        await project.run(`kubectl -n ${namespace} create job global-second --from=cronjob/global-backup`);
        await project.run(`kubectl -n ${namespace} wait job/global-second --for=condition=complete --timeout=2m`);
        await etcd.put("/after-the-snapshot", "lost");
        await loseVolumes(namespace, MEMBERS);
        await follow();
        await expectRestored(saved);
        expect((await kube.get("CronJob", "global-backup", namespace)).spec?.suspend).toBe(false);
      },
      "The quorum is lost and a member survives": async (follow) => {
        await etcd.put("/only-on-the-survivor", "kept");
        survived = await contents();
        const survivor = reaching("statefulset.kubernetes.io/pod-name=global-2");
        expect(await ask(["get", "--print-value-only", "/only-on-the-survivor"], survivor)).toBe("kept");
        await loseVolumes(namespace, MEMBERS.slice(0, 2));
        await follow();
        await expectRestored(survived);
      },
      "Going back to an earlier snapshot": async (follow) => {
        await etcd.put("/a-mistake", "undone");
        await follow();
        await expectRestored("");
      },
      "Restoring a local file": async (follow) => {
        await loseVolumes(namespace, MEMBERS);
        await follow();
        await expectRestored(survived);
      },
      "A second disaster": async (follow, project) => {
        await etcd.put("/after-the-restore", "lost");
        await loseVolumes(namespace, MEMBERS);
        await follow();
        await expectRestored(survived);
        await project.expectEmptyPlan();
      },
    },
  }).finally(() => kube.delete("Namespace", namespace));
}, 900_000);

import { LOOP_DRIVER } from "../../dev/cluster/layout";
import { followPage } from "../manual/walker";
import { kube, unique } from "../support/cluster";
import { Database } from "../support/database";
import { uidsOf } from "../support/lockserver";
import { soon } from "../support/nodes";

test("the guide takes two workloads from one class to another, and retires the first", async () => {
  // The page names a variable after a class, so the names have no dash.
  const [gp2, gp3] = ["old", "new"].map((name) => unique(name).replace("-", ""));
  const fields = { provisioner: LOOP_DRIVER, volumeBindingMode: "WaitForFirstConsumer" };
  await kube.create("StorageClass", { metadata: { name: gp2 }, ...fields });
  const both = await Promise.all([
    Database.install({ kind: "StatefulSet", replicas: 2, prefix: "databases" }, { class: gp2, size: "2Gi" }),
    Database.install({ kind: "Deployment", prefix: "web" }, { class: gp2, size: "1Gi" }),
  ]);
  const [postgres, storefront] = both;
  const objects = async () => uidsOf((await Promise.all(both.flatMap((one) => [one.pods(), one.claims()]))).flat());
  await followPage("docs/guides/moving-workloads.md", {
    rename: {
      "charts/postgres": postgres.chart,
      "charts/storefront": storefront.chart,
      "kubernetes.io/aws-ebs": LOOP_DRIVER,
      "ebs.csi.aws.com": LOOP_DRIVER,
      databases: postgres.namespace,
      web: storefront.namespace,
      ...{ gp2, gp3, postgres: "db", storefront: "db", uploads: "data", "2Ti": "2Gi", "200Gi": "500Mi", "50Gi": "1Gi" },
    },
    sections: {
      "Move the volumes": async (follow) => {
        await follow();
        await Promise.all([postgres.expectOn(gp3, "500Mi"), storefront.expectOn(gp3, "1Gi")]);
      },
      "Give the owner the same settings": async (follow) => {
        const before = await objects();
        await follow();
        expect(await objects()).toEqual(before);
      },
      "Retire the old class": async (follow, project) => {
        await follow();
        await project.expectEmptyPlan();
        expect(await kube.find("StorageClass", gp2)).toBeUndefined();
        const classes = async () => (await kube.list("PersistentVolume")).map(({ spec }) => spec.storageClassName);
        await soon(async () => expect(await classes()).not.toContain(gp2));
        await Promise.all(both.map((one) => one.expectWriting()));
        expect(both.map(({ ledger }) => ledger.restarts)).toEqual([["db-1", "db-0"], ["db"]]);
      },
    },
  }).finally(() => Promise.all(both.map((one) => one.remove())));
});

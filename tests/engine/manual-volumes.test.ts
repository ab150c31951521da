import { PROVISIONER } from "../../dev/node/volumes";
import { blocksOf } from "../manual/pages";
import { followPage } from "../manual/walker";
import { createNamespace, kube, unique } from "../support/cluster";
import { ForeignSet } from "../support/foreign-set";

/** The pages name a variable after the class, so the name has no dash. */
const className = () => unique("fast").replace("-", "");

test("the README's preview is the one that its two edits give", async () => {
  const [fast, namespace] = [className(), await createNamespace("readme")];
  const rename = { fast, "ebs.csi.aws.com": PROVISIONER };
  const earlier = blocksOf("README.md")[0]
    .text.replace(/"[^"]+"([^"]*) \/\/ was (".+")$/gm, "$2$1")
    .replace('"fast"', `"${fast}"`)
    .replace("ebs.csi.aws.com", PROVISIONER);
  await followPage("README.md", {
    rename,
    sections: {
      "": async (follow, project) => {
        project.write("index.ts", earlier);
        await project.run(`pulumi up --skip-preview --config kubernetes:namespace=${namespace}`);
        await follow();
      },
    },
  }).finally(() => kube.delete("Namespace", namespace));
  expect((await kube.get("StorageClass", fast)).reclaimPolicy).toBe("Delete");
});

test("growing a database's volumes keeps its pods, and its owner can apply the new size", async () => {
  const database = await ForeignSet.prepare();
  const { namespace, className } = database;
  await database.apply(database.manifest({ data: "10Gi" }));
  await followPage("docs/guides/growing-volumes.md", {
    rename: { databases: namespace, fast: className, postgres: "db" },
    sections: {
      "Grow the volumes": async (follow) => {
        const before = await database.identity();
        await follow();
        expect(await database.identity()).toEqual(before);
        expect(await database.templates()).toEqual(["50Gi"]);
      },
      "Find a volume that is too small": async (follow, project) => {
        const [{ spec }] = database.manifest({ data: "10Gi" }).spec.volumeClaimTemplates;
        await kube.create("PersistentVolumeClaim", { metadata: { name: "data-db-2", namespace }, spec });
        await database.apply(database.manifest({ data: "50Gi" }, { replicas: 3 }));
        await follow();
        expect(Object.values(await database.capacities())).toEqual(["50Gi", "50Gi", "50Gi"]);
        await project.expectEmptyPlan();
      },
    },
  }).finally(() => kube.delete("Namespace", namespace));
});

test("the reports of a pull request and of drift change nothing", async () => {
  const [fast, namespace] = [className(), await createNamespace("review")];
  await followPage("docs/guides/pull-requests.md", {
    rename: { fast, backend: namespace, "ebs.csi.aws.com": PROVISIONER },
    sections: {},
  }).finally(() => kube.delete("Namespace", namespace));
  expect(await kube.get("StorageClass", fast)).toMatchObject({ reclaimPolicy: "Delete", allowVolumeExpansion: false });
});

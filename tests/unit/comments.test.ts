// The comments of typical pull requests, word for word. `KUBE_STORAGE_RECORD=1` writes them again.
import { readFileSync, writeFileSync } from "node:fs";
import { etcd, ModelShop, storageClass, volumes } from "../model/shop";
import { fixture } from "../support/cli";
import type { Program } from "../support/description";

interface PullRequest {
  before: Program;
  after: Program;
  /** How many claims each class has. */
  claims?: Record<string, number>;
  isReadOnly?: boolean;
  exitCode?: number;
}

const RETAIN = { reclaimPolicy: "Retain" };
const SCHEDULE = { schedule: "0 * * * *", volumeClaimTemplate: etcd().args.dataVolumeClaimTemplate };
const user = (prefix: string) => ({ prefixes: [prefix] });
const inCluster = (context: string, args = {}) => storageClass({ cluster: { context }, ...args });

const PULL_REQUESTS: Record<string, PullRequest> = {
  "six-resources": {
    before: {
      fast: storageClass({ parameters: { iops: "3000" } }),
      standard: storageClass(),
      shared: storageClass(),
      legacy: storageClass({ refuseDeleteInUse: true }),
      topo: etcd({ createNetworkPolicy: true }),
      db: volumes("20Gi"),
    },
    after: {
      fast: storageClass({ parameters: { iops: "6000" }, applyToExistingVolumes: true, ...RETAIN }),
      standard: storageClass({ isDefault: true }),
      shared: storageClass({ mountOptions: ["noatime"] }),
      topo: etcd(),
      db: volumes("400Gi"),
    },
    claims: { fast: 7, shared: 2, legacy: 5 },
    isReadOnly: true,
  },
  "new-class-and-etcd": { before: {}, after: { fast: storageClass(), topo: etcd() } },
  "reclaim-policy": { before: { fast: storageClass() }, after: { fast: storageClass(RETAIN) }, claims: { fast: 3 } },
  "retain-to-delete": {
    before: { fast: storageClass(RETAIN) },
    after: { fast: storageClass({ applyToExistingVolumes: true }) },
    claims: { fast: 3 },
    exitCode: 3,
  },
  "default-class": {
    before: { gp2: storageClass({ isDefault: true }), gp3: storageClass() },
    after: { gp2: storageClass({ isDefault: false }), gp3: storageClass({ isDefault: true }) },
  },
  "two-clusters": {
    before: { east: inCluster("prod-east"), west: inCluster("prod-west") },
    after: {
      east: inCluster("prod-east", { metadata: { labels: { team: "data" } } }),
      west: inCluster("prod-west", { allowVolumeExpansion: false }),
    },
  },
  "grow-database": { before: {}, after: { db: volumes("400Gi") } },
  "move-database": {
    before: { db: volumes("4Gi") },
    after: { db: volumes("4Gi", { storageClassName: { data: "new" }, allowVolumeMigration: true }) },
  },
  "grow-and-scale-etcd": {
    before: { topo: etcd() },
    after: { topo: etcd({ size: "30Gi", replicas: 5 }) },
    isReadOnly: true,
  },
  "backup-and-defrag": {
    before: { topo: etcd() },
    after: { topo: etcd({ backup: SCHEDULE, defrag: { schedule: "0 3 * * 0" } }) },
  },
  "etcd-users": {
    before: { topo: etcd({ users: { billing: user("/billing/") } }) },
    after: { topo: etcd({ users: { orders: user("/orders/") } }) },
  },
  "shrink-etcd": {
    before: { topo: etcd({ volumeRetention: "Delete" }) },
    after: { topo: etcd({ volumeRetention: "Delete", size: "10Gi" }) },
    exitCode: 3,
  },
  "remove-etcd": { before: { topo: etcd() }, after: {} },
  "two-refusals": {
    before: { topo: etcd(), db: volumes("4Gi") },
    after: { topo: etcd({ size: "10Gi" }), db: volumes("2Gi") },
    exitCode: 1,
  },
};

const recordOf = (name: string) => fixture(`comments/${name}.md`);

test.each(Object.entries(PULL_REQUESTS))("the comment on %s is as recorded", async (name, pullRequest) => {
  const { before, after, claims = {}, isReadOnly = false, exitCode = 0 } = pullRequest;
  const shop = await ModelShop.deploy(before);
  for (const [className, amount] of Object.entries(claims)) shop.addClaims(className, amount);
  shop.isReadOnly = isReadOnly;
  const { stdout, code } = await shop.comment(after);
  if (process.env.KUBE_STORAGE_RECORD) writeFileSync(recordOf(name), stdout);
  expect(stdout).toBe(readFileSync(recordOf(name), "utf8"));
  expect(code).toBe(exitCode);
});

test("a change to six resources takes under 200 words", () => {
  const [, ...shown] = readFileSync(recordOf("six-resources"), "utf8").split("\n");
  const words = shown.flatMap((line) => line.split(" ")).filter((word) => /\w/.test(word));
  expect(words.length).toBeLessThan(200);
});

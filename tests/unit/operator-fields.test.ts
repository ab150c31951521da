import { isSent } from "../../provider/core/field";
import { normalise } from "../../provider/core/normalise";
import { ETCD_CLUSTER } from "../../provider/etcd/operators/etcd-io/fields";
import { VITESS_LOCKSERVER } from "../../provider/etcd/operators/vitess/fields";
import { UNKNOWN } from "../../provider/util/json";
import { definitionOf, specSchemaOf } from "../support/definitions";

const metadata = { name: "topo" };
const vitess = (args = {}) =>
  normalise(VITESS_LOCKSERVER, {
    metadata,
    dataVolumeClaimTemplate: { resources: { requests: { storage: "20Gi" } } },
    ...args,
  });
const cluster = (args = {}) => normalise(ETCD_CLUSTER, { metadata, size: 3, version: "v3.6.14", ...args });
const storage = (more: object) => ({ storageSpec: { volumeSizeRequest: "100M", ...more } });
const faultsIn = ({ faults }) => faults.map(({ path, message }) => `${path} ${message}`);

test.each([
  ["EtcdLockserver", VITESS_LOCKSERVER],
  ["EtcdCluster", ETCD_CLUSTER],
] as const)("the field table has all of the spec of the CRD %s, and nothing else", (kind, table) => {
  const paths = table.fields
    .filter((field) => isSent(field) && !/^metadata\./.test(field.path))
    .map(({ path }) => path);
  const leaves = (schema, path: string): string[] => {
    if (paths.includes(path)) return [path];
    // A claim's requests and limits are maps, in which only `storage` means anything.
    if (/^dataVolumeClaimTemplate\.resources\.(requests|limits)$/.test(path)) return [`${path}.storage`];
    if (!schema.properties) return [path];
    return Object.entries(schema.properties).flatMap(([key, inner]) => leaves(inner, path ? `${path}.${key}` : key));
  };
  expect(paths.toSorted()).toEqual(leaves(specSchemaOf(definitionOf(kind)), "").sort());
});

test.each([
  [{ dataVolumeClaimTemplate: {} }, /storage is required/],
  [{ replicas: 3 }, /^replicas /],
  [{ metadata: { name: "x".repeat(57) } }, /^metadata.name .*56/],
  [{ localMemberIndex: 4 }, /^localMemberIndex /],
  [{ advertisePeerURLs: ["http://one:2380"] }, /exactly 3 URLs/],
  [{ extraFlags: { "--quota-backend-bytes": "1" } }, /Set ETCD_QUOTA_BACKEND_BYTES in extraEnv/],
  [{ resources: { requests: { memory: "1Gi" } } }, /default limit of 256Mi/],
  [{ zone: "east", affinity: { nodeAffinity: {} } }, /^zone is ignored/],
  [{ extraLabels: { "planetscale.com/component": "x" } }, /operator's own label/],
])("a VitessLockserver with %j is refused", (args, message) => {
  expect(faultsIn(vitess(args))).toEqual([expect.stringMatching(message)]);
});

test.each([
  [storage({ accessModes: "ReadWriteMany" }), /^storageSpec.pvcName is required with ReadWriteMany/],
  [storage({ accessModes: "ReadOnlyMany" }), /^storageSpec.accessModes .*ReadWriteOnce/],
  [storage({ accessModes: ["ReadWriteOnce"] }), /^storageSpec.accessModes /],
  [storage({ pvcName: "shared" }), /^storageSpec.pvcName is ignored/],
  [storage({ volumeSizeRequest: "1M" }), /^storageSpec.volumeSizeRequest .*1Mi/],
  [storage({ volumeSizeLimit: "50M" }), /above its limit/],
  [{ storageSpec: { storageClassName: "fast" } }, /^storageSpec.volumeSizeRequest is required/],
  [{ size: 0 }, /^size /],
  [{ version: "etcd:v3.6.14" }, /^version must be an image tag/],
  [{ etcdOptions: ["--data-dir=/data"] }, /--data-dir, which collides/],
  [{ podTemplate: { metadata: { labels: { app: "x" } } } }, /overwritten by the operator/],
  [{ tls: { provider: "cert-manager" } }, /^tls.providerCfg.certManagerCfg is required/],
])("an EtcdCluster with %j is refused", (args, message) => {
  expect(faultsIn(cluster(args))).toEqual([expect.stringMatching(message)]);
});

test.each([undefined, null, ""])("the access mode %j means ReadWriteOnce", (accessModes) => {
  expect(cluster(storage({ accessModes }))).toMatchObject({
    faults: [],
    values: { storageSpec: { accessModes: "ReadWriteOnce" } },
  });
});

test("any argument may be unknown in a preview", () => {
  for (const [table, read] of [
    [VITESS_LOCKSERVER, vitess],
    [ETCD_CLUSTER, cluster],
  ] as const) {
    for (const name of new Set(table.fields.map(({ path }) => path.split(".")[0]))) {
      expect(faultsIn(read({ [name]: UNKNOWN }))).toEqual([]);
    }
  }
});

// Each role in examples/rbac is enough for its jobs, and has no right to spare. tests/cluster/permissions.test.ts checks
// that these jobs cover every right.
import { kube } from "../support/cluster";
import { definitionOf, installDefinition } from "../support/definitions";
import { prove } from "./roles/job";
import { JOBS } from "./roles/jobs";

beforeAll(async () => {
  await installDefinition(kube, definitionOf("VolumeSnapshotClass"));
  // The doctor lists this kind only where it is served.
  const lockservers = definitionOf("EtcdLockserver");
  const names = { kind: "VitessCluster", plural: "vitessclusters" };
  await installDefinition(kube, {
    metadata: { name: `${names.plural}.${lockservers.spec.group}` },
    spec: { ...lockservers.spec, names },
  });
});

test.concurrent.each(JOBS.map((job) => [job.role, job.name, job] as const))("%s.yaml: %s", (_role, _name, job) =>
  prove(job),
);

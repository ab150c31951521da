// The jobs of the roles for `pulumi up`, `refresh` and `destroy`.
import { eventually, kube, unique } from "../../support/cluster";
import { ETCD_ROLES } from "../../support/roles";
import { storageClass } from "../../support/storage-class";
import { DISPOSABLE, scenarioOf } from "../etcd";
import type { Site } from "../etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, NAME, type Settings, type Subject, VITESS_LOCKSERVER } from "../etcd-subjects";
import { backupOf } from "../lockserver";
import { CLASSES, WORKLOADS } from "../resources";
import type { Scenario, Scenarios } from "../scenario";
import { denied, type Job, operation } from "./job";

type Details = Record<string, Partial<Job>>;

/** A job for each of a resource's scenarios. `details` says which of them prove which rights. */
function jobsOf([role, ...beside]: string[], type: string, scenarios: Scenarios, details: Details): Job[] {
  return Object.keys({ ...scenarios, ...details }).map((name) => ({
    role,
    name: `${type} ${name}`,
    beside,
    prepare: operation(scenarios[name]),
    ...details[name],
  }));
}

type Declared = (site: Site) => Settings;

/** An etcd goes from one program to another. Undefined is a program without it. */
function editing(subject: Subject, from?: Declared, to?: Declared, { adopts = false } = {}): Scenario {
  return scenarioOf(subject, async (site, stack) => {
    if (from) await site.start(adopts ? site.world.stack() : stack, { ...DISPOSABLE, ...from(site) });
    if (!to)
      return {
        program: {},
        verify: async () => expect([await site.main(), await site.claims()]).toEqual([undefined, []]),
      };
    const verify = () => site.expectRunning({ size: "10Gi", value: from ? "precious" : "" });
    return { program: site.program({ ...DISPOSABLE, ...to(site), ...(adopts && { adopt: "force" }) }), verify };
  });
}

/** Otherwise the garbage collector and the provider race to delete the pods and the claims. */
const destroyingOrphans = (subject: Subject) =>
  scenarioOf(subject, async (site, stack) => {
    await site.start(stack, DISPOSABLE);
    // A running operator can take its objects back while they are being orphaned.
    await site.operators.stopOperators?.();
    for (const kind of [subject.kind, "StatefulSet"] as const) {
      await kube.delete(kind, NAME, site.namespace, { propagationPolicy: "Orphan" });
      await eventually(async () => expect(await kube.find(kind, NAME, site.namespace)).toBeUndefined());
    }
    return { program: {}, verify: async () => expect([await site.pods(), await site.claims()]).toEqual([[], []]) };
  });

const deletingIfUnused: Scenario = async (world) => {
  const [stack, name] = [world.stack(), unique("class")];
  await stack.up({ [name]: storageClass({ refuseDeleteInUse: true }) });
  const verify = async () => expect(await kube.find("StorageClass", name)).toBeUndefined();
  return {
    stack,
    program: {},
    path: "",
    carriesLabels: false,
    verify,
    cleanUp: () => kube.delete("StorageClass", name),
  };
};

/** Without any of these rights the job is refused before its first write. */
const refused = (rights: Record<string, string>) => ({ isHarmless: true, needs: denied(rights) });

const classJobs = (plural: string): Details => ({
  create: refused({ [plural]: "list create" }),
  update: { needs: denied({ [plural]: "get patch" }) },
  delete: refused({ [plural]: "delete" }),
});

const { "volumes to Retain": toRetain, "volumes to Delete": toDelete, ...storageClassScenarios } = CLASSES.StorageClass;

const ALL = "get create patch delete";
const everything = (site: Site) => ({ createNetworkPolicy: true, tls: {}, backup: backupOf(site) });
const ORPHANS = "delete after its owner was orphaned";

export const RESOURCE_JOBS: Job[] = [
  ...jobsOf(
    ["classes"],
    "StorageClass",
    { ...storageClassScenarios, refuseDeleteInUse: deletingIfUnused },
    {
      ...classJobs("storageclasses"),
      replace: refused({ persistentvolumes: "list" }),
      refuseDeleteInUse: refused({ persistentvolumeclaims: "list", statefulsets: "list" }),
    },
  ),
  ...jobsOf(["classes"], "VolumeSnapshotClass", CLASSES.VolumeSnapshotClass, classJobs("volumesnapshotclasses")),
  ...jobsOf(["classes"], "VolumeAttributesClass", CLASSES.VolumeAttributesClass, classJobs("volumeattributesclasses")),
  ...jobsOf(
    ["classes", "patch-volumes"],
    "StorageClass",
    { toDelete },
    { toDelete: refused({ persistentvolumeclaims: "get" }) },
  ),
  ...jobsOf(
    ["patch-volumes", "classes"],
    "StorageClass",
    { toRetain },
    { toRetain: refused({ persistentvolumes: "get patch" }) },
  ),
  ...jobsOf(["statefulset-volumes", "volumes"], "StatefulSetVolumes", WORKLOADS.StatefulSetVolumes, {
    create: refused({
      statefulsets: ALL,
      "statefulsets/status": "patch",
      controllerrevisions: "list create delete",
      persistentvolumeclaims: "list patch",
      pods: "list",
      resourcequotas: "list",
    }),
  }),
  ...jobsOf(["statefulset-volumes", "volumes"], "ClaimVolumes", WORKLOADS.ClaimVolumes, {}),
  ...jobsOf(
    ETCD_ROLES,
    "EtcdLockserver",
    {
      ...WORKLOADS.EtcdLockserver,
      create: editing(ETCD_LOCKSERVER, undefined, everything),
      adopt: editing(ETCD_LOCKSERVER, everything, everything, { adopts: true }),
      "new CA and backup": editing(ETCD_LOCKSERVER, everything, (site) => ({
        tls: { caGeneration: 2 },
        backup: { ...backupOf(site), keep: 2 },
      })),
      delete: editing(ETCD_LOCKSERVER, everything),
    },
    {
      create: refused({
        statefulsets: ALL,
        services: ALL,
        poddisruptionbudgets: ALL,
        networkpolicies: ALL,
        configmaps: ALL,
        cronjobs: ALL,
        secrets: `list ${ALL}`,
        persistentvolumeclaims: `list ${ALL}`,
        jobs: "list create delete",
        pods: "list patch delete",
        "pods/portforward": "get create",
        resourcequotas: "list",
      }),
      update: refused({ controllerrevisions: "list create delete" }),
    },
  ),
  ...jobsOf(
    ETCD_ROLES,
    "VitessLockserver",
    {
      ...WORKLOADS.VitessLockserver,
      [ORPHANS]: destroyingOrphans(VITESS_LOCKSERVER),
      "drop settings": editing(
        VITESS_LOCKSERVER,
        () => ({ peerService: { annotations: { team: "data" } } }),
        () => ({ createClientService: false, createPDB: false }),
      ),
    },
    { create: refused({ etcdlockservers: ALL }) },
  ),
  ...jobsOf(
    ETCD_ROLES,
    "EtcdCluster",
    { ...WORKLOADS.EtcdCluster, [ORPHANS]: destroyingOrphans(ETCD_CLUSTER) },
    { create: refused({ etcdclusters: ALL }) },
  ),
];

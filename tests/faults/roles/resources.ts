// The jobs of the roles for `pulumi up`, `refresh` and `destroy`.
import { eventually, kube, unique } from "../../support/cluster";
import { storageClass } from "../../support/storage-class";
import { DISPOSABLE, scenarioOf } from "../etcd";
import type { Site } from "../etcd-site";
import {
  ETCD_CLUSTER,
  ETCD_LOCKSERVER,
  lockserverOf,
  NAME,
  type Settings,
  type Subject,
  VITESS_LOCKSERVER,
} from "../etcd-subjects";
import { backupOf } from "../lockserver";
import { CLASSES, WORKLOADS } from "../resources";
import type { Scenario, Scenarios } from "../scenario";
import { denied, each, type Job, operation } from "./job";

type Details = Record<string, Partial<Job>>;

/** A job for each of the scenarios. `details` says which of them prove which rights. */
function jobsOf(role: string, scenarios: Scenarios, details: Details, beside?: string[]): Job[] {
  return Object.keys({ ...scenarios, ...details }).map((name) => ({
    role,
    name,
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

const overKeptClaims = scenarioOf(lockserverOf(3), async (site, stack) => {
  await site.start(stack);
  const [, { spec }] = await site.claims();
  await stack.up(site.program({ replicas: 1 }));
  // A disk that is kept already needs no patch.
  await kube.patch("PersistentVolume", spec.volumeName, { spec: { persistentVolumeReclaimPolicy: "Delete" } });
  return {
    program: site.program({}, { customTimeouts: { update: "5m" } }),
    async verify() {
      await site.expectRunning({ size: "10Gi", value: "precious" });
      expect((await kube.get("PersistentVolume", spec.volumeName)).spec.persistentVolumeReclaimPolicy).toBe("Retain");
    },
  };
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

const classJobs = (plural: string): Details => ({
  create: { needs: denied({ [plural]: "create" }) },
  update: { needs: denied({ [plural]: "get patch" }) },
  delete: { needs: denied({ [plural]: "delete" }) },
});
const lacks = (fails: RegExp) => () => ({ fails });

const { "volumes to Retain": toRetain, "volumes to Delete": toDelete, ...storageClassScenarios } = CLASSES.StorageClass;
const { "turn TLS on": turnTlsOn, restore, ...lockserverScenarios } = WORKLOADS.EtcdLockserver;

const MEMBERS = { persistentvolumeclaims: "get list", pods: "list" };
const companions = (verbs: string) => ({ services: verbs, poddisruptionbudgets: verbs, networkpolicies: verbs });
const guarded = () => ({ createNetworkPolicy: true });
const secure = () => ({ tls: {} });
const backedUp = (site: Site) => ({ backup: backupOf(site) });
const ORPHANS = "delete after its owner was orphaned";

export const RESOURCE_JOBS: Job[] = [
  ...jobsOf("storage-class", storageClassScenarios, classJobs("storageclasses")),
  ...jobsOf("volume-snapshot-class", CLASSES.VolumeSnapshotClass, classJobs("volumesnapshotclasses")),
  ...jobsOf("volume-attributes-class", CLASSES.VolumeAttributesClass, {
    ...classJobs("volumeattributesclasses"),
    replace: {
      needs: each({ persistentvolumeclaims: "list", persistentvolumes: "list" }, lacks(/needs the right to list/)),
    },
  }),
  ...jobsOf(
    "existing-volumes",
    { toRetain, toDelete },
    { toDelete: { needs: denied({ persistentvolumes: "get list patch", persistentvolumeclaims: "get list" }) } },
    ["storage-class"],
  ),
  ...jobsOf(
    "class-in-use",
    { refuseDeleteInUse: deletingIfUnused },
    { refuseDeleteInUse: { needs: denied({ persistentvolumeclaims: "list" }) } },
    ["storage-class"],
  ),
  ...jobsOf("statefulset-volumes", WORKLOADS.StatefulSetVolumes, {
    create: {
      needs: denied({
        statefulsets: "get create patch delete",
        "statefulsets/status": "patch",
        controllerrevisions: "list create delete",
        persistentvolumeclaims: "list patch",
        pods: "list",
      }),
    },
  }),
  ...jobsOf(
    "etcd-lockserver",
    {
      ...lockserverScenarios,
      create: editing(ETCD_LOCKSERVER, undefined, guarded),
      adopt: editing(ETCD_LOCKSERVER, guarded, guarded, { adopts: true }),
      delete: editing(ETCD_LOCKSERVER, guarded),
    },
    {
      create: { needs: denied({ statefulsets: "get create", ...companions("get create"), ...MEMBERS }) },
      adopt: { needs: denied({ statefulsets: "patch", ...companions("patch") }) },
      update: { needs: denied({ persistentvolumeclaims: "patch", pods: "delete" }) },
      delete: { needs: denied({ statefulsets: "delete", ...companions("delete"), persistentvolumeclaims: "delete" }) },
      "scale up": {
        isHarmless: true,
        needs: each(
          { configmaps: "get create patch delete", pods: "patch", "pods/portforward": "get create" },
          (verb, resource) => ({
            fails: new RegExp(`lack .*"${verb}".* on "${resource}"`),
          }),
        ),
      },
      move: { needs: denied({ persistentvolumeclaims: "create" }) },
    },
  ),
  ...jobsOf(
    "etcd-tls",
    {
      "turn TLS on": turnTlsOn,
      create: editing(ETCD_LOCKSERVER, undefined, secure),
      "new CA": editing(ETCD_LOCKSERVER, secure, () => ({ tls: { caGeneration: 2 } })),
      delete: editing(ETCD_LOCKSERVER, secure),
    },
    {
      create: {
        needs: {
          ...each({ secrets: "get list" }, lacks(/lack "get" and "list" on "secrets"/)),
          ...denied({ secrets: "create" }),
        },
      },
      "new CA": { needs: denied({ secrets: "patch" }) },
      delete: { needs: denied({ secrets: "delete" }) },
    },
    ["etcd-lockserver"],
  ),
  ...jobsOf(
    "etcd-snapshots",
    {
      create: editing(ETCD_LOCKSERVER, undefined, backedUp),
      update: editing(ETCD_LOCKSERVER, backedUp, (site) => ({ backup: { ...backupOf(site), keep: 2 } })),
      restore,
      delete: editing(ETCD_LOCKSERVER, backedUp),
    },
    {
      create: {
        needs: {
          ...each({ cronjobs: "get", jobs: "list" }, (_verb, kind) => ({
            fails: new RegExp(`may not read "${kind}"`),
          })),
          ...denied({ cronjobs: "create" }),
        },
      },
      update: { needs: denied({ cronjobs: "patch" }) },
      restore: { needs: denied({ jobs: "create delete" }) },
      delete: { needs: denied({ cronjobs: "delete" }) },
    },
    ["etcd-lockserver"],
  ),
  ...jobsOf(
    "keep-volumes",
    { "scale up": overKeptClaims },
    {
      "scale up": {
        isHarmless: true,
        needs: each({ persistentvolumes: "get patch" }, (verb) => ({
          fails: new RegExp(`lack "${verb}" on "persistentvolumes"`),
        })),
      },
    },
    ["etcd-lockserver"],
  ),
  ...jobsOf(
    "vitess-lockserver",
    {
      ...WORKLOADS.VitessLockserver,
      [ORPHANS]: destroyingOrphans(VITESS_LOCKSERVER),
      "drop settings": editing(
        VITESS_LOCKSERVER,
        () => ({ peerService: { annotations: { team: "data" } } }),
        () => ({ createClientService: false, createPDB: false }),
      ),
    },
    {
      create: {
        needs: denied({ etcdlockservers: "get create", services: "get", poddisruptionbudgets: "get", ...MEMBERS }),
      },
      update: { needs: denied({ etcdlockservers: "patch", persistentvolumeclaims: "patch", pods: "patch" }) },
      "drop settings": { needs: denied({ services: "patch delete", poddisruptionbudgets: "delete" }) },
      delete: { needs: denied({ etcdlockservers: "delete" }) },
      [ORPHANS]: { needs: denied({ pods: "delete", persistentvolumeclaims: "delete" }) },
    },
  ),
  ...jobsOf(
    "etcd-cluster",
    { ...WORKLOADS.EtcdCluster, [ORPHANS]: destroyingOrphans(ETCD_CLUSTER) },
    {
      create: { needs: denied({ etcdclusters: "get create", statefulsets: "get", ...MEMBERS }) },
      update: { needs: denied({ persistentvolumeclaims: "patch" }) },
      adopt: { needs: denied({ etcdclusters: "patch" }) },
      delete: { needs: denied({ etcdclusters: "delete" }) },
      [ORPHANS]: { needs: denied({ pods: "delete", persistentvolumeclaims: "delete" }) },
    },
  ),
];

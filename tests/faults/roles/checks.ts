// The jobs that only read: previews, and the checks that a role makes possible.
import { FaultProxy } from "../../../dev/proxy";
import { eventually, kube, sandbox, unique } from "../../support/cluster";
import type { Program } from "../../support/description";
import { Driver } from "../../support/driver";
import { kill } from "../../support/interruptions";
import { type Relay, relayed } from "../../support/platform";
import { storageClass } from "../../support/storage-class";
import { Site } from "../etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, lockserverOf, NAME, VITESS_LOCKSERVER } from "../etcd-subjects";
import { backupOf } from "../lockserver";
import { CLASSES, WORKLOADS } from "../resources";
import type { Scenario } from "../scenario";
import { server } from "../server-world";
import { accountOf, denied, type Env, each, type Job, runBy, type Scene } from "./job";

const DAY_MS = 24 * 3600_000;

function previewing(stack: Driver, program: Program): Scene["run"] {
  return async (env) => accountOf(await runBy(env, stack).preview(program, { refresh: true, mayFail: true }));
}

function previewOf(scenario: Scenario) {
  return async (): Promise<Scene> => {
    const { stack, program, cleanUp } = await scenario(server);
    return { run: previewing(stack, program), cleanUp };
  };
}

/** A preview of a new etcd. */
function onSite(subject = ETCD_LOCKSERVER, settingsOf = async (_site: Site) => ({}), folder?: object) {
  return async (): Promise<Scene> => {
    const site = await Site.prepare(subject, folder);
    const run = previewing(new Driver(), site.program(await settingsOf(site)));
    return { namespace: site.namespace, run, cleanUp: () => site.remove() };
  };
}

/** Only a refresh can find what a killed update has left, which it wrote to `plural`. The edit is undone since. */
function afterKill(scenario: Scenario, plural: string, undo: (args: any) => object) {
  return async (): Promise<Scene> => {
    const { stack, program, cleanUp } = await scenario(server);
    await kill(stack, program, ({ path }) => path.includes(plural));
    const [[name, declaration]] = Object.entries(program);
    return { run: previewing(stack, { [name]: { ...declaration, args: undo(declaration.args) } }), cleanUp };
  };
}

async function withoutRoster(): Promise<Scene> {
  const [site, stack] = [await Site.prepare(ETCD_LOCKSERVER), server.stack()];
  await stack.up(site.program());
  await kube.delete("ConfigMap", `${NAME}-roster`, site.namespace);
  return { run: previewing(stack, site.program()), cleanUp: () => site.remove() };
}

function deletedByHand(scenario: Scenario) {
  return async (): Promise<Scene> => {
    const { stack, program, cleanUp } = await scenario(server);
    await cleanUp();
    await eventually(async () => expect((await server.stack(stack).refresh()).drift).toEqual({ class: "deleted" }));
    return { run: previewing(stack, program) };
  };
}

/** Says whether a refresh has asked for the class by name, which one list for all of a stack's classes spares it. */
function refreshOf(scenario: Scenario) {
  return async (): Promise<Scene> => {
    const { stack, path, cleanUp } = await scenario(server);
    const run = async (env: Env) => {
      let source = "the list";
      const relay: Relay = (request, send) => {
        if (request.path === path) source = "a request of its own";
        return send();
      };
      const { ok, output } = accountOf(await relayed(runBy(env, stack), { relay }).refresh({ mayFail: true }));
      return { ok, output: `${output}\nThe class came from ${source}.` };
    };
    return { run, cleanUp };
  };
}

function twoDefaults(type: string, args: object) {
  const declaration = { type, args: { ...args, isDefault: true } };
  return async () => ({
    run: previewing(new Driver(), { [unique("one")]: declaration, [unique("two")]: declaration }),
  });
}

async function inTwoZones(): Promise<Scene> {
  const zones = [unique("zone"), unique("zone")];
  for (const name of zones)
    await kube.create("Node", { metadata: { name, labels: { "topology.kubernetes.io/zone": name } } });
  const scene = await onSite(ETCD_LOCKSERVER, undefined, { volumeBindingMode: "Immediate" })();
  return { ...scene, cleanUp: () => Promise.all([scene.cleanUp(), ...zones.map((name) => kube.delete("Node", name))]) };
}

async function addQuota({ namespace }: Site) {
  const metadata = { name: "storage", namespace };
  await kube.create("ResourceQuota", { metadata, spec: { hard: { "requests.storage": "25Gi" } } });
  await eventually(async () =>
    expect((await kube.get("ResourceQuota", "storage", namespace)).status.used).toBeDefined(),
  );
  return {};
}

/** No driver serves the class. The update's time runs out once an event says so. */
async function timingOut(): Promise<Scene> {
  const site = await Site.prepare(ETCD_LOCKSERVER, {
    provisioner: "example.com/absent",
    volumeBindingMode: "Immediate",
  });
  const run = async (env: Env) => {
    let aheadMs = 0;
    const up = relayed(new Driver({ env }), { aheadMs: () => aheadMs }).up(site.program(), { mayFail: true });
    const hasEvent = async () => {
      const subjects = (await kube.list("Event", site.namespace)).map(({ involvedObject }) => involvedObject.name);
      expect(subjects).toContain(ETCD_LOCKSERVER.claimName(0));
    };
    await eventually(hasEvent).finally(() => {
      aheadMs = DAY_MS;
    });
    return accountOf(await up);
  };
  return { namespace: site.namespace, run, cleanUp: () => site.remove() };
}

/** The class is gone, and the cluster had another address when it was made. */
async function atNewAddress(): Promise<Scene> {
  const [proxy, name] = [await FaultProxy.start(sandbox), unique("class")];
  const stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
  await stack.up({ [name]: storageClass() }).finally(() => proxy.stop());
  await kube.delete("StorageClass", name);
  return { run: previewing(stack, {}) };
}

const SECOND_DEFAULT = { loses: /is a second default class/ };
const COUNT = { "list persistentvolumes": { loses: /It has no existing volumes/ } };
const PLANS_UPDATE = { loses: /"update"/ };
const twoStorageDefaults = twoDefaults("StorageClass", storageClass().args);
const twoSnapshotDefaults = twoDefaults("VolumeSnapshotClass", { driver: "two.example.com", deletionPolicy: "Delete" });

const job = (role: string, name: string, prepare: Job["prepare"], needs?: Job["needs"], more?: Partial<Job>): Job => ({
  role,
  name,
  prepare,
  needs,
  isHarmless: true,
  ...more,
});
const beside = (role: string) => ({ beside: [role] });

export const CHECK_JOBS: Job[] = [
  ...["volume-attributes-class", "preview"].map((role) =>
    job(role, "one list for all attributes classes", refreshOf(CLASSES.VolumeAttributesClass.update), {
      "list volumeattributesclasses": { loses: /came from the list/ },
    }),
  ),
  job("storage-class", "a second default", twoStorageDefaults, { "list storageclasses": SECOND_DEFAULT }),
  job("volume-snapshot-class", "a second default", twoSnapshotDefaults, {
    "list volumesnapshotclasses": SECOND_DEFAULT,
  }),

  job(
    "checks",
    "a misspelt class",
    onSite(ETCD_LOCKSERVER, async () => ({ storageClassName: "no-such-class" })),
    { "list storageclasses": { loses: /"no-such-class", which does not exist/ } },
    beside("etcd-lockserver"),
  ),
  job(
    "checks",
    "a misspelt attributes class",
    onSite(ETCD_LOCKSERVER, async () => ({ volume: { volumeAttributesClassName: "no-such-class" } })),
    { "list volumeattributesclasses": { loses: /"no-such-class", which does not exist/ } },
    beside("etcd-lockserver"),
  ),
  job("checks", "a count of volumes", previewOf(CLASSES.StorageClass.replace), COUNT, beside("storage-class")),
  job(
    "checks",
    "zones",
    inTwoZones,
    { "list nodes": { loses: /on a cluster with the zones/ } },
    beside("etcd-lockserver"),
  ),
  job(
    "checks",
    "a quota",
    onSite(lockserverOf(3), addQuota),
    { "list resourcequotas": { loses: /for its claims together/ } },
    { ...beside("etcd-lockserver"), refuses: true },
  ),
  job(
    "checks",
    "the cause of a timeout",
    timingOut,
    { "list events": { loses: /event \w+: / } },
    { ...beside("etcd-lockserver"), refuses: true, isHarmless: false },
  ),
  job(
    "checks",
    "a cluster's new address",
    atNewAddress,
    { "get namespaces": { fails: /created in another cluster/ } },
    beside("storage-class"),
  ),

  job("preview", "a second default", twoStorageDefaults, { "list storageclasses": SECOND_DEFAULT }),
  job("preview", "a second default for snapshots", twoSnapshotDefaults, {
    "list volumesnapshotclasses": SECOND_DEFAULT,
  }),
  job("preview", "a count of volumes", previewOf(CLASSES.StorageClass.replace), COUNT),
  ...Object.entries(CLASSES).map(([type, { update }]) =>
    job("preview", `a deleted ${type}`, deletedByHand(update), denied({ [`${type.toLowerCase()}es`]: "get" })),
  ),
  job("preview", "an attributes class's users", previewOf(CLASSES.VolumeAttributesClass.replace)),
  job("preview", "existing volumes", previewOf(CLASSES.StorageClass["volumes to Delete"])),
  job(
    "preview",
    "an EtcdLockserver",
    onSite(ETCD_LOCKSERVER, async (site) => ({ createNetworkPolicy: true, backup: backupOf(site) })),
    {
      ...denied({
        statefulsets: "get",
        services: "get",
        poddisruptionbudgets: "get",
        networkpolicies: "get",
        persistentvolumeclaims: "get list",
        pods: "list",
      }),
      "get persistentvolumes": { warns: /cannot make sure of their disks/ },
      ...each({ cronjobs: "get", jobs: "list" }, () => ({ warns: /its snapshots were not checked/ })),
    },
  ),
  job("preview", "a VitessLockserver", onSite(VITESS_LOCKSERVER), denied({ etcdlockservers: "get" })),
  job("preview", "an EtcdCluster", onSite(ETCD_CLUSTER), denied({ etcdclusters: "get" })),
  job("preview", "a deleted roster", withoutRoster, { "get configmaps": PLANS_UPDATE }),
  job(
    "preview",
    "an unfinished StatefulSetVolumes",
    afterKill(WORKLOADS.StatefulSetVolumes.update, "controllerrevisions", (args) => ({
      ...args,
      storage: { data: "1Gi" },
    })),
    { "list controllerrevisions": PLANS_UPDATE },
  ),
];

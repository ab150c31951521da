// The jobs that prove the rights to read: previews, warnings and the causes of a failure.
import { FaultProxy } from "../../../dev/proxy";
import { eventually, kube, sandbox, unique } from "../../support/cluster";
import type { Program } from "../../support/description";
import { Driver } from "../../support/driver";
import { timeOut } from "../../support/interruptions";
import { type Relay, relayed } from "../../support/platform";
import { ETCD_ROLES } from "../../support/roles";
import { storageClass } from "../../support/storage-class";
import { Site } from "../etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, lockserverOf, NAME, VITESS_LOCKSERVER } from "../etcd-subjects";
import { CLASSES } from "../resources";
import type { Scenario } from "../scenario";
import { server } from "../server-world";
import { accountOf, denied, type Env, type Job, runBy, type Scene } from "./job";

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

async function runningLockserver(): Promise<Scene> {
  const [site, stack] = [await Site.prepare(ETCD_LOCKSERVER), server.stack()];
  await stack.up(site.program());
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

/** No resizer takes the claim up, and only an event says why. */
async function growingInVain(): Promise<Scene> {
  const site = await Site.prepare(ETCD_LOCKSERVER, { parameters: { expansion: "none" } });
  const { namespace, storageClassName } = site;
  const labels = { app: NAME };
  const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await kube.create("StatefulSet", {
    metadata: { name: NAME, namespace },
    spec: {
      serviceName: NAME,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: NAME, image: "example.com/db:1" }] } },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec }],
    },
  });
  const claim = async () => (await site.claims())[0];
  await eventually(async () => expect((await claim()).status.phase).toBe("Bound"));
  const { name, uid } = (await claim()).metadata;
  const involvedObject = { kind: "PersistentVolumeClaim", name, namespace, uid };
  const event = { involvedObject, type: "Warning", reason: "Stalled", message: "the driver is down" };
  await kube.create("Event", { metadata: { name, namespace }, ...event });
  const args = { statefulSet: { name: NAME, namespace }, storage: { data: "2Gi" } };
  const run = async (env: Env) => ({
    ok: false,
    output: await timeOut(new Driver({ env }), { volumes: { type: "StatefulSetVolumes", args } }, () =>
      site.expectRequests("2Gi"),
    ),
  });
  return { namespace, run, cleanUp: () => site.remove() };
}

/** An operator's etcd exits, and only its log says why. The update's time runs out once the log has been denied. */
async function rejectingFlag(): Promise<Scene> {
  const site = await Site.prepare(VITESS_LOCKSERVER);
  const run = async (env: Env) => {
    let aheadMs = 0;
    const relay: Relay = async (request, send) => {
      const response = await send();
      if (!request.path.includes("/log?")) return response;
      // The sandbox's node serves no logs, so the API server only decides whether this one may be read.
      if (response.status !== 403) return { ...response, status: 200, text: "flag provided but not defined: -nope\n" };
      aheadMs = DAY_MS;
      return response;
    };
    const stack = relayed(new Driver({ env }), { relay, aheadMs: () => aheadMs });
    return accountOf(await stack.up(site.program({ extraFlags: { nope: "1" } }), { mayFail: true }));
  };
  return { namespace: site.namespace, run, cleanUp: () => site.remove() };
}

/** The resource has no object in the cluster, which had another address when the resource was made. */
function atNewAddress(declaration: Program[string]) {
  return async (): Promise<Scene> => {
    const [proxy, name] = [await FaultProxy.start(sandbox), unique("resource")];
    const stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
    await stack.up({ [name]: declaration }).finally(() => proxy.stop());
    await kube.delete("StorageClass", name);
    return { namespace: "default", run: previewing(stack, {}) };
  };
}

const SAME_CLUSTER = { "get namespaces": { fails: /created in another cluster/ } };
const EVENT = { "list events": { loses: /event \w+: / } };
const FAILING = { refuses: true, isHarmless: false };
const FOR_ETCD = ["volumes", "etcd", "patch-volumes"];
const ABSENT_SET = { statefulSet: { name: "absent", namespace: "default" }, storage: { data: "1Gi" } };

const job = (
  [role, ...beside]: string[],
  name: string,
  prepare: Job["prepare"],
  needs?: Job["needs"],
  more?: Partial<Job>,
): Job => ({ role, beside, name, prepare, needs, isHarmless: true, ...more });

export const CHECK_JOBS: Job[] = [
  job(["classes"], "a cluster's new address", atNewAddress(storageClass()), SAME_CLUSTER),
  job(
    ["volumes", "statefulset-volumes"],
    "a cluster's new address",
    atNewAddress({ type: "StatefulSetVolumes", args: ABSENT_SET }),
    SAME_CLUSTER,
  ),
  job(
    FOR_ETCD,
    "misspelt classes",
    onSite(ETCD_LOCKSERVER, async () => ({ storageClassName: "typo", volume: { volumeAttributesClassName: "typo" } })),
    denied({ storageclasses: "list", volumeattributesclasses: "list", persistentvolumes: "list" }),
  ),
  job(FOR_ETCD, "zones", inTwoZones, { "list nodes": { loses: /on a cluster with the zones/ } }),
  job(ETCD_ROLES, "the cause of a timeout", timingOut, EVENT, FAILING),
  job(ETCD_ROLES, "a rejected flag", rejectingFlag, { "get pods/log": { loses: /not defined: -nope/ } }, FAILING),
  job(["statefulset-volumes", "volumes"], "the cause of a timeout", growingInVain, EVENT, FAILING),

  ...Object.entries(CLASSES).map(([type, { update }]) =>
    job(["preview"], `a deleted ${type}`, deletedByHand(update), denied({ [`${type.toLowerCase()}es`]: "get" })),
  ),
  job(
    ["preview"],
    "an attributes class's users",
    previewOf(CLASSES.VolumeAttributesClass.replace),
    denied({ persistentvolumes: "list" }),
  ),
  job(["preview"], "existing volumes", previewOf(CLASSES.StorageClass["volumes to Delete"])),
  job(
    ["preview"],
    "a quota",
    onSite(lockserverOf(3), addQuota),
    { "list resourcequotas": { loses: /for its claims together/ } },
    { refuses: true },
  ),
  job(
    ["preview"],
    "an EtcdLockserver",
    runningLockserver,
    denied({
      statefulsets: "get",
      services: "get",
      configmaps: "get",
      poddisruptionbudgets: "get",
      networkpolicies: "get",
      cronjobs: "get",
      controllerrevisions: "list",
      persistentvolumeclaims: "get",
      persistentvolumes: "get",
    }),
  ),
  job(["preview"], "a VitessLockserver", onSite(VITESS_LOCKSERVER), denied({ etcdlockservers: "get" })),
  job(["preview"], "an EtcdCluster", onSite(ETCD_CLUSTER), denied({ etcdclusters: "get" })),
];

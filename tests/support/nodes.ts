// A lockserver on the cluster with real kubelets, as its clients and its nodes see it.
import { text } from "node:stream/consumers";
import { Cache } from "../../dev/cache";
import { actOnNode } from "../../dev/cluster/control";
import { processWith } from "../../dev/cluster/find-process";
import { type ClusterInfo, LOOP_DRIVER } from "../../dev/cluster/layout";
import type { Action } from "../../dev/cluster/nodes";
import { ServiceClient } from "../../dev/service-client";
import { cli } from "./cli";
import { eventually, kube, sandbox, unique } from "./cluster";
import { Stack } from "./engine";
import { isReady } from "./etcd";
import { Lockserver, type Settings, within } from "./lockserver";
import { credentialsIn } from "./tls";

export { processWith };

const info = sandbox as ClusterInfo;
export const cluster = { ...info, etcdImage: process.env.KUBE_STORAGE_ETCD_IMAGE ?? info.etcdImage };

const TURNED_AWAY = /learner|certificate|alert|wrong version|HTTPS server/i;

export const act = (action: Action, node: string) => actOnNode(cluster.dir, action, node);
export const command = (...args: string[]) => cli(args, "", { KUBECONFIG: cluster.kubeconfig });
/** DNS, a kubelet's back-off and Kubernetes' patience with a node each take up to a minute. */
export const soon = <T>(check: () => T | Promise<T>) => eventually(check, 240_000);

/** The commands that a message tells its reader to run. */
export const commandsIn = (message: string) =>
  [...message.matchAll(/`(kubectl [^`]*)`/g)].map(([, line]) => line.split(" "));

export async function createLoopClass(fields: object = {}) {
  const name = unique("loop");
  const defaults = { allowVolumeExpansion: true, volumeBindingMode: "WaitForFirstConsumer" };
  await kube.create("StorageClass", { metadata: { name }, provisioner: LOOP_DRIVER, ...defaults, ...fields });
  return name;
}

export class Site {
  readonly stack = new Stack();
  readonly client: ServiceClient;

  private constructor(
    readonly lockserver: Lockserver,
    /** What the program declares now. */
    private settings: Settings,
  ) {
    this.client = new ServiceClient(lockserver.address);
  }

  /** Its namespace admits only `restricted` pods, and its volumes are of the default class. */
  static async create(settings: Settings = {}) {
    const site = new Site(await Lockserver.prepare({ size: "1Gi", image: cluster.etcdImage, ...settings }), {});
    await site.up();
    if ("tls" in settings && settings.tls !== false) await site.useTls();
    return site;
  }

  get namespace() {
    return this.lockserver.namespace;
  }

  /** The edits add up. */
  program(edit: Settings = {}) {
    this.settings = { ...this.settings, ...edit };
    return { topo: this.lockserver.declare(this.settings, within("12m")) };
  }

  up(edit: Settings = {}, options = {}) {
    return this.stack.up(this.program(edit), options);
  }

  async useTls() {
    this.client.credentials = await credentialsIn(this.lockserver);
  }

  pod(ordinal: number): Promise<any> {
    return kube.get("Pod", `topo-${ordinal}`, this.namespace);
  }

  etcdProcess(ordinal: number) {
    return processWith(`--name=topo-${ordinal}`, `--initial-cluster-token=${this.namespace}.topo`);
  }

  /** A member's volume, as its own process has it mounted. */
  volume(ordinal: number) {
    return `/proc/${this.etcdProcess(ordinal)}/root/var/lib/etcd`;
  }

  async findings() {
    return JSON.parse((await command("doctor", "--json", "-n", this.namespace)).stdout).findings;
  }

  async expectSettled(members = 3) {
    const listed: any = await this.client.persist("cluster/member/list", {});
    const names = Array.from({ length: members }, (_, ordinal) => `topo-${ordinal}`);
    expect(listed.members.map(({ name, isLearner }) => (isLearner ? "a learner" : name)).sort()).toEqual(names);
    await soon(async () => expect(await this.inService()).toEqual(names));
    expect((await this.stack.preview(undefined, { refresh: true })).changes).toEqual({});
  }

  async inService() {
    const slices = await kube.list("EndpointSlice", this.namespace, "kubernetes.io/service-name=topo-client");
    const ready = slices.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions.ready);
    return ready.map(({ targetRef }) => targetRef.name).sort();
  }

  /**
   * Does the work while a client writes through the Service. It gives the members that were stopped, in order.
   * kube-proxy keeps up with a stopping member only on a machine that has time for it, so `isQuiet` says whether it has.
   */
  async whileWriting(work: () => Promise<unknown>, { isQuiet = false } = {}) {
    const stopWriting = this.client.startWriting({ intervalMs: 200, timeoutMs: 15_000 });
    const stopWatching = await this.watchStops();
    const failure = await work().then(
      () => undefined,
      (error) => error,
    );
    const [stops, { acknowledged, lost, misdirected, failed }] = await Promise.all([stopWatching(), stopWriting()]);
    if (failure) throw failure;
    const unsafe = stops.flatMap(({ name, broken }) => broken.map((link) => `${name} stopped while ${link}`));
    const errors = [...misdirected, ...failed].filter((error) => isQuiet || TURNED_AWAY.test(error));
    expect({ lost, unsafe, errors }).toEqual({ lost: [], unsafe: [], errors: [] });
    expect(acknowledged).toBeGreaterThan(0);
    return stops.map(({ name }) => name);
  }

  /** Whenever a member's pod is deleted, it asks the members that stay whom they reach. */
  private async watchStops() {
    const stops = new Map<string, Promise<{ name: string; broken: string[] }>>();
    const pods: Cache<"Pod"> = new Cache(kube, "Pod", ({ metadata }: any) => {
      const isMember = (pod: any) => pod.metadata.namespace === this.namespace && !pod.metadata.labels["job-name"];
      if (!isMember({ metadata }) || !metadata.deletionTimestamp || stops.has(metadata.uid)) return;
      const stays = ({ metadata }: any) => Number(metadata.name.at(-1)) < Number(this.settings.replicas ?? 3);
      const rest = pods.all().filter((pod) => isMember(pod) && isReady(pod) && stays(pod));
      stops.set(
        metadata.uid,
        brokenLinks(rest).then((broken) => ({ name: metadata.name, broken })),
      );
    });
    await pods.start();
    return () => {
      pods.stop();
      return Promise.all(stops.values());
    };
  }

  remove() {
    return this.lockserver.remove();
  }
}

/** What `kubectl create job --from=cronjob/NAME` does. It gives how the Job has ended, and its log. */
export async function runNow(namespace: string, cronJob: string, name: string) {
  const { metadata, spec }: any = (await kube.get("CronJob", cronJob, namespace)).spec.jobTemplate;
  await kube.create("Job", { metadata: { ...metadata, name, namespace }, spec });
  const end = await soon(async () => {
    const { status }: any = await kube.get("Job", name, namespace);
    return status.conditions.find(({ type }) => type === "Complete" || type === "Failed").type;
  });
  const [pod] = await kube.list("Pod", namespace, `job-name=${name}`);
  const path = `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}/log?container=${pod.spec.containers[0].name}`;
  return { end, log: await text(await kube.open("GET", path)) };
}

export async function metricsOf({ spec, status }: any) {
  const port = spec.containers[0].readinessProbe.httpGet.port;
  return (await fetch(`http://${status.podIP}:${port}/metrics`)).text();
}

async function brokenLinks(pods: any[]) {
  const pages = await Promise.all(pods.map((pod) => metricsOf(pod).catch(() => "")));
  const ids = pages.map((page) => /^etcd_server_id\{server_id="(\w+)"/m.exec(page)?.[1]);
  const says = (i: number, j: number) =>
    new RegExp(`^etcd_network_active_peers.*Remote="${ids[j]}"} 1`, "m").test(pages[i]);
  const pairs = pods.flatMap((from, i) =>
    pods.flatMap((to, j) => (i === j || says(i, j) ? [] : { from, to, id: ids[j] })),
  );
  const open = await Promise.all(pairs.map(({ from, id }) => hasStreamTo(from, id)));
  return pairs
    .filter((_, i) => !open[i])
    .map(({ from, to }) => `${from.metadata.name} did not reach ${to.metadata.name}`);
}

/** A late failure to dial an old address leaves the metric at 0 for good, but the log has each stream that a member dials. */
async function hasStreamTo({ metadata: { namespace, name } }: any, id?: string) {
  const log = await text(await kube.open("GET", `/api/v1/namespaces/${namespace}/pods/${name}/log?container=etcd`));
  const isAbout = (line: string) =>
    /Message reader|reader-type":"stream Message/.test(line) && line.includes(id ?? "?!");
  return /established/.test(log.split("\n").findLast(isAbout) ?? "");
}

/** A concurrent test with a lockserver that has been created through the real engine. */
export function siteScenario(
  name: string,
  settings: Settings | (() => Promise<Settings>),
  body: (site: Site) => Promise<void>,
) {
  test.concurrent(name, async () => {
    const site = await Site.create(typeof settings === "function" ? await settings() : settings);
    await body(site).finally(() => site.remove());
  });
}

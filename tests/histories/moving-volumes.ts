// Histories of StatefulSetVolumes and ClaimVolumes on the model, whose workloads write all the time.
import fc from "fast-check";
import { bytesOf, requestOf } from "../../dev/csi/claims";
import type { Request } from "../../provider/kube/transport";
import { attempt } from "../model/admission";
import { isReady } from "../model/controllers";
import { FIRST_SIZE, ModelWorkload, NAMESPACE, type Settings, type Shape } from "../model/workload";
import type { Result } from "../support/description";
import { reportOf } from "../support/gate";
import { KILLED } from "../support/tripwire";

const scale = (by: number) => (workload: ModelWorkload) => {
  const { owner, server, shape } = workload;
  const most = shape.kind === "Deployment" && shape.accessMode === "ReadWriteOncePod" ? 1 : 4;
  const replicas = Math.min(Math.max((owner?.spec.replicas ?? 0) + by, 0), most);
  if (owner) server.patch(owner.kind, "db", NAMESPACE, { spec: { replicas } }, { manager: "autoscaler" });
};

function deleting({ server }: ModelWorkload, isChosen: (pod: any) => boolean) {
  for (const { metadata } of server.list("Pod").filter(isChosen)) server.delete("Pod", metadata.name, NAMESPACE);
}

/** The answer is a gateway's page, which the provider does not retry. */
function failNextRequest({ cluster: { transport } }: ModelWorkload) {
  const { send } = transport;
  transport.send = async () => {
    transport.send = send;
    return { status: 404, text: "<html>", warnings: [] };
  };
}

const GROWN_SIZE = "7Gi";

function growClaims({ server, claims }: ModelWorkload) {
  const patch = { spec: { resources: { requests: { storage: GROWN_SIZE } } } };
  for (const { metadata } of claims)
    attempt(() => server.patch("PersistentVolumeClaim", metadata.name, NAMESPACE, patch, { manager: "resizer" }));
}

/** What can happen after a write of the provider. A fault lasts until the command has ended. */
const EVENTS = {
  kill: () => true,
  "dead node": ({ writers }) => void Object.assign(writers, { isCutOff: true }),
  "first pass fails": ({ writers }) => void Object.assign(writers, { copyFailsAt: "copying" }),
  "last pass fails": ({ writers }) => void Object.assign(writers, { copyFailsAt: "finishing" }),
  "first pass stalls": ({ writers }) => void Object.assign(writers, { copyStallsAt: "copying" }),
  "last pass stalls": ({ writers }) => void Object.assign(writers, { copyStallsAt: "finishing" }),
  "copy deleted": (workload) => deleting(workload, (pod) => !workload.pods.includes(pod)),
  "pods deleted": (workload) => deleting(workload, (pod) => workload.pods.includes(pod)),
  "request fails": failNextRequest,
  "claims grow": growClaims,
  "scale up": scale(1),
  "scale down": scale(-1),
} satisfies Record<string, (workload: ModelWorkload) => unknown>;

interface Round {
  edit: Settings | "undo";
  command: "up" | "up --refresh" | "up --replace" | "refresh" | "destroy";
  events: { afterWrite: number; name: keyof typeof EVENTS }[];
}

export interface History {
  shape: Shape;
  /** The settings with which a Deployment's owner creates a missing claim. */
  restores?: "old" | "new";
  rounds: Round[];
}

const { constantFrom: oneOf } = fc;

const shapes = fc
  .record({
    kind: oneOf<Shape["kind"]>("StatefulSet", "Deployment"),
    replicas: oneOf(1, 2, 3),
    volumes: oneOf(["data"], ["data"], ["data", "log"]),
    accessMode: oneOf("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"),
    spec: oneOf<object>(
      {},
      { podManagementPolicy: "Parallel" },
      { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Retain" } },
    ),
    budget: oneOf<object>(undefined, undefined, { maxUnavailable: 1 }, { maxUnavailable: 3 }),
    quota: oneOf(undefined, undefined, undefined, "40Gi"),
    bindsAtOnce: fc.boolean(),
    latencyMs: oneOf(0, 10, 40, 100),
  })
  .map((shape) =>
    shape.kind === "Deployment" && shape.accessMode === "ReadWriteOncePod" ? { ...shape, replicas: 1 } : shape,
  );

const rounds: fc.Arbitrary<Round> = fc.record({
  edit: oneOf<Round["edit"]>(
    ...["new", "new", "new", "third", "old"].map((storageClassName) => ({ storageClassName })),
    ...["2Gi", "3Gi", "6Gi"].map((storage) => ({ storage })),
    { storageClassName: "new", storage: "2Gi" },
    { storageClassName: "new", storage: "5Gi" },
    { labels: { tier: "gold" } },
    { labels: { "tier-": "" } },
    { allowVolumeMigration: false },
    { allowVolumeMigration: true },
    {},
    "undo",
    "undo",
  ),
  command: oneOf<Round["command"]>("up", "up", "up", "up", "up", "up --refresh", "up --replace", "refresh", "destroy"),
  events: fc.array(
    fc.record({
      afterWrite: fc.oneof(fc.integer({ min: 1, max: 18 }), fc.integer({ min: 1, max: 45 })),
      name: fc.oneof(oneOf<"kill">("kill"), oneOf(...(Object.keys(EVENTS) as (keyof typeof EVENTS)[]))),
    }),
    { maxLength: 2 },
  ),
});

export const histories: fc.Arbitrary<History> = fc.record({
  shape: shapes,
  restores: oneOf<History["restores"]>(undefined, undefined, "old", "new"),
  rounds: fc.array(rounds, { minLength: 2, maxLength: 5 }),
});

const FIRST: Settings = { storage: FIRST_SIZE, storageClassName: "old", allowVolumeMigration: true };
/** What the preview refuses, or says of an update that first has to put a move in order. */
const REFUSED = /allowVolumeMigration: true|exceeded quota|never lets|it is ReadWriteOncePod/;
const RACED = /If its owner has created it meanwhile/;

function hold(rule: string, breaches: unknown[]) {
  if (breaches.length > 0) throw new Error(`${rule}\n${breaches.join("\n")}`);
}

export class Play {
  /** What each command has done. */
  readonly log: string[] = [];
  private readonly workload: ModelWorkload;
  private settings = FIRST;
  private applied = FIRST;
  /** A killed create leaves a move that no state knows of, so only the resource's next create can end it. */
  private isUnrecorded = false;
  private hasOwner = true;
  /** The events of all commands so far. */
  private readonly past = new Set<string>();

  constructor(
    private readonly history: History,
    /** Gets the name of each thing that has happened. */
    private readonly note: (what: string) => void,
  ) {
    this.workload = new ModelWorkload(history.shape);
  }

  async run() {
    const { workload } = this;
    if (this.history.rounds.length % 2 === 0) await workload.up(FIRST);
    for (const round of this.history.rounds) await this.play(round);
    this.hasOwner = false;
    for (const kind of ["ResourceQuota", "PodDisruptionBudget"])
      for (const object of workload.server.list(kind)) workload.server.remove(object);
    workload.cluster.settle();
    const larger = { storage: "8Gi", allowVolumeMigration: true };
    const edit = workload.shape.accessMode === "ReadWriteOncePod" ? larger : { allowVolumeMigration: true };
    const last = await this.play({ edit, command: "up --refresh", events: [] });
    hold("The last update succeeds.", last.ok ? [] : [last.errors()]);
  }

  private async play({ edit, command, events }: Round): Promise<Result> {
    const { workload } = this;
    const { stack, writers, cluster } = workload;
    this.settings = edit === "undo" ? this.applied : { ...this.settings, ...edit };
    if (command === "refresh") return stack.refresh();
    const settings = command === "destroy" ? undefined : this.settings;
    workload.restores = this.ownersSettings();
    const options = { refresh: command === "up --refresh", replace: command === "up --replace" ? ["volumes"] : [] };
    const revision = workload.server.revision;
    const preview = await stack.preview(settings ? workload.program(settings) : {}, { mayFail: true, ...options });
    hold("A preview writes nothing.", workload.server.revision === revision ? [] : ["It has written."]);

    const [happened, stops, overlaps] = [new Set<string>(), [], []];
    const [wasDown, before] = [workload.outages.length > 0, stack.outputs("volumes")];
    // An update that has to put the StatefulSet back plans no move.
    const hadNoOwner = !workload.owner;
    let writes = 0;
    const afterWrite = ({ path }: Request) => {
      writes++;
      const [, evicted] = /pods\/([^/]+)\/eviction/.exec(path) ?? [];
      if (evicted) stops.push(evicted);
      const down = workload.owner?.spec.replicas - workload.pods.filter(isReady).length;
      if (evicted && workload.shape.kind === "StatefulSet" && down > 1 && happened.size === 0 && !wasDown)
        overlaps.push(`${down} pods are down once ${evicted} stops.`);
      const due = events.filter((event) => event.afterWrite === writes).map(({ name }) => name);
      for (const name of due) for (const set of [happened, this.past]) set.add(name);
      return due.map((name) => EVENTS[name](workload)).includes(true);
    };
    const { send } = cluster.transport;
    const result = await workload.upWhile(settings, afterWrite, options);
    cluster.transport.send = send;
    Object.assign(writers, { isCutOff: false, copyFailsAt: undefined, copyStallsAt: undefined });
    cluster.settle();

    const errors = result.errors();
    const outcome = result.ok
      ? "succeeded"
      : errors === KILLED
        ? "killed"
        : /in time/.test(errors)
          ? "timed out"
          : "failed";
    this.log.push(`${command} ${JSON.stringify(settings)}: ${writes} writes, [${[...happened]}], ${outcome} ${errors}`);
    for (const what of [`${command} ${outcome}`, ...happened, ...(stops.length > 0 ? ["pods stopped"] : [])])
      this.note(what);
    const wasUnrecorded = this.isUnrecorded;
    this.isUnrecorded = !stack.state("volumes") && (outcome === "killed" || wasUnrecorded);

    hold("No data is lost.", workload.harm);
    hold("One pod of a StatefulSet stops at a time.", overlaps);
    if (stops.length > 0) await this.checkReport(preview);
    if (outcome === "killed") return result;
    // A replica that was added during the fence cannot start, and counts against the budget.
    const isOverBudget = this.past.has("scale up") && /violate the pod's disruption budget/.test(errors);
    if (
      !result.ok &&
      !isOverBudget &&
      happened.size === 0 &&
      !REFUSED.test(errors) &&
      !((workload.restores || hadNoOwner) && RACED.test(errors))
    )
      hold("Only a fault or a refusal fails a command.", [errors]);
    // The way back needs the node, and can meet a fault of its own.
    const mayBeStuck = happened.has("dead node") || /Going back failed too.*HTTP 404/.test(errors);
    if (/TypeError|Cannot read|endless loop/.test(errors) || (/Going back failed/.test(errors) && !mayBeStuck))
      hold("A failure is survived.", [errors]);
    if (this.isUnrecorded) return result;
    if (!(mayBeStuck && /Going back failed/.test(errors)))
      hold("The workload runs after a command that was not killed.", this.outages(result));
    if (!result.ok) return result;
    hold("Nothing of a move is left.", workload.leftovers);
    if (settings && !happened.has("scale up") && !happened.has("claims grow"))
      await this.checkSuccess(settings, result, options.refresh, before);
    return result;
  }

  /** A copy that outlasts a timeout keeps its share of a quota, which a replica that has never run may then lack. */
  private outages({ ok }: Result) {
    const { outages, server, pods, claims, writers, shape } = this.workload;
    const isOverQuota = server.list("Event").some(({ message }) => message.includes("exceeded quota"));
    const hasRun = (ordinal: number) =>
      claims.some(({ metadata, spec }) => metadata.name.endsWith(`-${ordinal}`) && writers.served.has(spec.volumeName));
    const lacksOnlyNew = shape.kind === "StatefulSet" && pods.every(isReady) && !hasRun(pods.length);
    return !ok && isOverQuota && lacksOnlyNew ? outages.filter((text) => !text.endsWith("pods are Ready.")) : outages;
  }

  /** An owner that asks for more than the old volume has may get an empty one, so this one never does. */
  private ownersSettings(): Settings | undefined {
    const { restores } = this.history;
    const { server, claims, volumes, restores: earlier } = this.workload;
    if (!this.hasOwner) return undefined;
    if (!restores || claims.length < volumes.length) return earlier;
    const capacities = claims.flatMap(
      ({ spec }) => server.find("PersistentVolume", spec.volumeName)?.spec.capacity.storage ?? [],
    );
    const sizes = [...claims.map(requestOf), ...capacities, ...(restores === "new" ? [this.settings.storage] : [])];
    const [storage] = sizes.sort((a, b) => bytesOf(a) - bytesOf(b));
    return { storage, storageClassName: (restores === "new" ? this.settings : claims[0].spec).storageClassName };
  }

  private async checkReport(preview: Result) {
    const { losesData, text } = await reportOf(preview);
    hold("The report says that pods stop.", /pods stop/.test(text) && !losesData ? [] : [text]);
  }

  private async checkSuccess(settings: Settings, { changes }: Result, refresh: boolean, before: any) {
    const { workload } = this;
    this.applied = settings;
    // State knows nothing of what a killed run has finished, so only an update or a refresh can see that.
    if (!changes.volumes && !refresh) return;
    hold("A reported success is real.", workload.differencesFrom(settings));
    const earlier = before?.storage?.data ?? before?.storage;
    if (bytesOf(settings.storage) < bytesOf(earlier) && changes.volumes === "update") {
      // A refresh may have made the size a higher one than state's, and then a claim that others have grown stays.
      const sizes = [settings.storage, ...(refresh && this.past.has("claims grow") ? [GROWN_SIZE] : [])];
      const larger = workload.disks.filter((disk) => !sizes.some((size) => disk.endsWith(` ${size}`)));
      hold("A lowered size is reached.", larger);
    }
    for (const refreshes of [false, true]) {
      const plan = await workload.preview(settings, { refresh: refreshes });
      hold("The next plan is empty.", plan.ok ? Object.values(plan.changes) : [plan.errors()]);
    }
  }
}

// The rules for TLS, snapshots and restores. They look inside etcd and its volumes, so only the model has them.
import { X509Certificate } from "node:crypto";
import { attempt } from "../model/admission";
import type { ModelCluster } from "../model/cluster";
import { ownedBy } from "../model/controllers";
import type { Etcd } from "../model/etcd";
import { textsOf } from "../model/files";
import { fire } from "../model/jobs";
import { isRunning } from "../model/node";
import { type Draft, deletesSnapshots, objectNameOf } from "./draft";
import type { Memory } from "./memory";
import { rule, type Update } from "./promise";
import { isBackupClaim, isBystander, labelOf, ownerNameOf, viewOf } from "./reading";
import { SnapshotFiles } from "./snapshot-files";
import { SUBJECTS } from "./subjects";

const DEFAULT_KEEP = 7;

const view = (name: string, objects: any[]) => viewOf(SUBJECTS.EtcdLockserver, name, objects);
const sourceOf = (draft?: Draft) => {
  const { claimName, file } = (!draft?.removed && draft?.values.restoreFrom) || {};
  return file && `${claimName}/${file}`;
};
const minorOf = (image: string) => Number(/:v3\.(\d+)/.exec(image)?.[1]);
const imageOf = (pod: any): string => pod.spec.containers[0].image;
const isThere = (object: any, objects: any[]) =>
  objects.some(({ metadata }) => metadata.uid === object.metadata.uid && !metadata.deletionTimestamp);

/** What was inside the cluster before an update. */
export interface Inside {
  etcds: Etcd[];
  /** The names of the claims that hold data. */
  filled: string[];
  /** `restoreFrom` names a file that is missing or corrupt. */
  namesBadFile: boolean;
}

export class Safeguards {
  readonly files: SnapshotFiles;
  /** The `tls` that each name is known to have, which a program without that argument has to keep. */
  private readonly settled = new Map<string, unknown>();
  /** The etcds that were restored since the last update that succeeded. */
  private recent: Etcd[] = [];
  /** The volumes that a move has replaced since the last update that succeeded. */
  private movedFrom: string[] = [];

  constructor(
    private readonly cluster: ModelCluster,
    private readonly namespace: string,
  ) {
    this.files = new SnapshotFiles(cluster);
  }

  /** The first program is applied without the rules. */
  noteFirst(draft: Draft, memory: Memory) {
    this.cluster.node.tools.restored.length = 0;
    memory.of(objectNameOf(draft)).mayDeleteSnapshots = deletesSnapshots(draft);
    this.settled.set(objectNameOf(draft), draft.values.tls ?? {});
  }

  look(draft: Draft, objects: any[]): Inside {
    const { node } = this.cluster;
    const { claims } = view(objectNameOf(draft), objects);
    const { claimName, file } = draft.values.restoreFrom ?? {};
    return {
      etcds: node.etcdsOn(claims),
      filled: claims.filter((claim) => node.hasServed(claim)).map(({ metadata }) => metadata.name),
      namesBadFile: !!sourceOf(draft) && !node.tools.snapshotIn(this.namespace, claimName, file),
    };
  }

  /** Lets time pass until the first issued certificate has a quarter of its life left. Says whether there is one. */
  age() {
    const { server } = this.cluster;
    const times = this.lifetimes().map(({ from, to }) => to - (to - from) / 4);
    if (times.length > 0) server.now = Math.max(server.now, Math.min(...times));
    this.cluster.settle();
    return times.length > 0;
  }

  /** Starts the CronJob's Job, on schedule or by hand under a name. Gives a word for each thing that has happened. */
  fire(name: string, memory: Memory, mustSucceed: boolean, byHand?: string): string[] | undefined {
    const { server } = this.cluster;
    const cronJob = server.find("CronJob", `${name}-backup`, this.namespace);
    if (!cronJob || cronJob.spec.suspend) return undefined;
    const job = byHand ? this.createJob(cronJob, byHand) : fire(server, cronJob);
    this.cluster.settle();
    const hasSucceeded = server.find("Job", job, this.namespace).status?.completionTime;
    rule("a scheduled snapshot succeeds", [mustSucceed && !hasSucceeded && `the Job ${job} did not`]);
    const keeps = [memory.applied, ...memory.tried].map((draft) => draft?.values.backup?.keep ?? DEFAULT_KEEP);
    return this.files.check(byHand ? undefined : Math.min(...keeps));
  }

  /** As `kubectl create job --from`, after deleting an earlier Job of that name. */
  private createJob(cronJob: any, suffix: string) {
    const { server } = this.cluster;
    const { metadata, spec } = cronJob.spec.jobTemplate;
    const name = `${cronJob.metadata.name}-${suffix.replace("$now", String(Math.floor(server.now / 1000)))}`;
    attempt(() => server.delete("Job", name, this.namespace, { propagationPolicy: "Background" }));
    this.cluster.settle();
    const own = { name, namespace: this.namespace, ownerReferences: [ownedBy(cronJob)] };
    server.create("Job", { metadata: { ...metadata, ...own }, spec });
    return name;
  }

  /** Before `memory` learns of the update. Gives a word for each thing that has happened. */
  check(update: Update, memory: Memory): string[] {
    const { saved, restored } = this.cluster.node.tools;
    const words = [
      ...this.checkRestore(update, memory, restored.splice(0)),
      ...this.checkPrecaution(update, memory),
      ...this.checkBackupClaim(update, memory),
      ...this.files.check(),
    ];
    this.checkKeep(update, memory);
    this.settleTls(update, memory);
    if (update.result.ok) saved.length = this.movedFrom.length = 0;
    return words;
  }

  private checkKeep({ draft, action, report, preview }: Update, { applied, tried, isDisturbed }: Memory) {
    const [was, is] = [applied, draft].map((one) => one?.values.backup);
    if (action !== "update" || !preview.ok || !was || !is || tried.length > 0 || isDisturbed) return;
    const isLowered = was.claimName === is.claimName && (is.keep ?? DEFAULT_KEEP) < (was.keep ?? DEFAULT_KEEP);
    rule("snapshots go only as reported", [
      isLowered && !report.labels.includes("data-loss") && "keep is lowered, and the report counts no data loss",
    ]);
  }

  /** Notes what `tls` an etcd has. After an update that stopped halfway, leaving it out may mean either side. */
  private settleTls({ draft, action, before, result, hasWritten }: Update, memory: Memory) {
    const name = objectNameOf(draft);
    const { primary, claims } = view(name, before);
    if (draft.removed) return;
    if (!result.ok) return void (hasWritten && this.settled.delete(name));
    if (!action && memory.isStale) return;
    if (draft.values.tls !== null) this.settled.set(name, draft.values.tls);
    else if (action === "create" && !primary && claims.length === 0) this.settled.set(name, {});
    else if (action !== "update" && action && !(primary && !memory.isDisturbed)) this.settled.delete(name);
  }

  private checkRestore(update: Update, memory: Memory, restores: Etcd[]) {
    const { draft, inside, report, action, before, after, nameInState, result } = update;
    const name = objectNameOf(draft);
    const source = sourceOf(draft);
    const applied = nameInState === name && action !== "create" ? memory.applied : undefined;
    const isEdited = !!source && source !== sourceOf(applied);
    const hasIt = inside.etcds.some((etcd) => etcd.source === source && this.recent.includes(etcd));
    this.recent = result.ok && action ? [] : [...this.recent, ...restores];
    if (restores.length > 0) {
      const { hasData, lost } = memory.of(name);
      rule("a restore happens once", [
        restores.length > 1 && "one update restored twice",
        hasIt && "the data had come from that snapshot already",
        applied && !isEdited && !lost && memory.tried.length === 0 && !memory.isDisturbed && "restoreFrom is as it was",
      ]);
      // Without a refresh the report cannot know of a loss, so it can only say what `--replace` does after one.
      const isForeseen =
        !update.refresh &&
        !isEdited &&
        lost === "all" &&
        report.resources.some(({ notes }) => /If they are gone, it starts from the snapshot/.test(notes.join()));
      rule("a restore counts as data loss", [
        applied && hasData && !isForeseen && !report.labels.includes("data-loss") && "the report counts none",
      ]);
    }
    if (inside.namesBadFile && isEdited && !hasIt && inside.etcds.length > 0) {
      const { primary, claims } = view(name, before);
      const standing = [primary, ...claims].filter((object) => object && isThere(object, before));
      rule(
        "a bad snapshot deletes nothing",
        standing.map((object) => !isThere(object, after) && `${labelOf(object)} was deleted`),
      );
    }
    if (result.ok && action && isEdited && draft.values.waitForReady !== false) {
      const [etcd] = this.look(draft, after).etcds;
      rule("the data is the snapshot's", [
        etcd?.source !== source && `it is from ${etcd?.source ?? "no snapshot"}`,
        applied && !hasIt && restores.length === 0 && memory.tried.length === 0 && "nothing was restored",
      ]);
    }
    return [...restores.map(() => "restored"), ...(/cannot restore/.test(result.errors()) ? ["bad snapshot"] : [])];
  }

  private checkPrecaution({ draft, inside, before, after, losesEtcd, nameInState }: Update, memory: Memory) {
    const name = objectNameOf(draft);
    const [was, is] = [view(name, before), view(name, after)];
    const serving = was.pods.filter(isRunning);
    // A change that began without `backup` needs no snapshot, and a member has to be there to serve one.
    const isAsked = !draft.removed && [draft, ...memory.tried].every(({ values }) => values.backup);
    if (!isAsked || nameInState !== name || serving.length === 0 || inside.etcds.length === 0) return [];
    const saved = this.cluster.node.tools.saved.filter(({ etcd }) => inside.etcds.includes(etcd));
    const oldMinor = Math.max(...serving.map((pod) => minorOf(imageOf(pod))));
    const shapeOf = ({ spec }: any) => [spec.storageClassName, spec.accessModes].join();
    const moved = was.claims.filter(
      (claim) =>
        this.cluster.node.etcdsOn([claim]).length === 0 &&
        inside.filled.includes(claim.metadata.name) &&
        serving.some((pod) => claim.metadata.name.endsWith(pod.metadata.name)) &&
        is.claims.some((now) => now.metadata.name === claim.metadata.name && shapeOf(now) !== shapeOf(claim)),
    );
    // Taking an unfinished move back ends that same move, so the snapshot has to hold the volumes that it began with.
    const roster = was.others.find(({ metadata }) => metadata.name === `${name}-roster`)?.data?.roster;
    if (!JSON.parse(roster ?? "{}").moving) this.movedFrom = [];
    this.movedFrom.push(...moved.map(({ spec }) => spec.volumeName));
    const changes = {
      discard: losesEtcd ? saved : undefined,
      move:
        !losesEtcd && moved.length > 0 ? saved.filter(({ volumes }) => volumes.includes(this.movedFrom[0])) : undefined,
      upgrade:
        !losesEtcd && is.pods.some((pod) => isRunning(pod) && minorOf(imageOf(pod)) > oldMinor)
          ? saved.filter(({ image }) => minorOf(image) <= oldMinor)
          : undefined,
    };
    const made = Object.entries(changes).filter(([, snapshots]) => snapshots);
    rule(
      "a snapshot comes first",
      made.map(([change, snapshots]) => snapshots.length === 0 && `there was none before the ${change}`),
    );
    return made.map(([change]) => `snapshot before the ${change}`);
  }

  private checkBackupClaim({ draft, action, report, before, after, result }: Update, memory: Memory) {
    const name = objectNameOf(draft);
    const claims = before.filter((object) => isBackupClaim(object) && isThere(object, before));
    const deleted = claims.filter((claim) => !isThere(claim, after));
    const isReported = report.resources.some(
      ({ dataLoss, notes }) => dataLoss && notes.includes("Its snapshots are deleted."),
    );
    rule(
      "snapshots go only as reported",
      deleted.map((claim) => !(isReported && report.labels.includes("data-loss")) && `${labelOf(claim)} was deleted`),
    );
    rule(
      "snapshots go only with consent",
      deleted.map((claim) => !memory.of(ownerNameOf(claim)).mayDeleteSnapshots && `${labelOf(claim)} was deleted`),
    );
    const isKept = ({ metadata, spec }: any) =>
      spec.volumeName && metadata.annotations?.["pulumi-kube-storage/snapshot-retention"] === "Retain";
    const exposed = claims.filter((claim) => ownerNameOf(claim) === name && isKept(claim));
    const consents = action === "create" && result.ok && deletesSnapshots(draft);
    rule(
      "a consent for kept snapshots is reported",
      exposed.map((claim) => consents && !report.labels.includes("data-loss") && `${labelOf(claim)} may now go`),
    );
    const { applied, isDisturbed, tried } = memory;
    if (result.ok && draft.removed && deletesSnapshots(applied) && !isDisturbed && tried.length === 0) {
      const left = claims.filter((claim) => ownerNameOf(claim) === objectNameOf(applied) && !deleted.includes(claim));
      rule(
        "nothing is left behind",
        left.map((claim) => `${labelOf(claim)} is still there`),
      );
    }
    const isNew = action !== "update" && !claims.some((claim) => ownerNameOf(claim) === name);
    if (!draft.removed && deletesSnapshots(draft) && (result.ok || isNew)) memory.of(name).mayDeleteSnapshots = true;
    else if (!draft.removed && result.ok && (action || !memory.isStale)) memory.of(name).mayDeleteSnapshots = false;
    return deleted.map(() => "snapshots deleted");
  }

  /** How the cluster differs from `tls` and `backup`, after an update that succeeded. */
  differences(draft: Draft, objects: any[]) {
    const { server, node } = this.cluster;
    const { backup, waitForReady } = draft.values;
    const name = objectNameOf(draft);
    const tls = draft.values.tls ?? this.settled.get(name);
    const { pods, claims, others } = view(name, objects);
    const find = (kind: string, own: string) => server.find(kind, own, this.namespace);
    const schedule = find("CronJob", `${name}-backup`)?.spec.schedule;
    const backups = [
      schedule !== backup?.schedule && `the schedule is ${schedule}`,
      backup?.volumeClaimTemplate && !find("PersistentVolumeClaim", `${name}-backup`) && "there is no backup claim",
    ];
    if (waitForReady === false || tls === undefined) return backups;

    const client = textsOf(find("Secret", tls?.clientSecretName ?? `${name}-client-tls`) ?? {});
    const answers = (pod: any, scheme: string) =>
      node.accepts(pod, `${scheme}://${name}-client.${this.namespace}.svc:2379`, {
        ca: client["ca.crt"],
        cert: client["tls.crt"],
      });
    const servesPlain = !tls || !!tls.allowPlainClients;
    const certificates = pods.map(
      (pod) => pod.spec.volumes.find((one) => one.name === "tls-server")?.secret.secretName,
    );
    const wanted = tls ? (tls.serverSecretName ?? `${name}-server-${tls.caGeneration ?? 1}`) : undefined;
    const secrets = others.filter(({ kind }) => kind === "Secret");
    const mostSecrets = tls?.keepOldCa ? Infinity : tls && !tls.serverSecretName ? 4 : 0;
    return [
      ...backups,
      ...pods.map((pod) => answers(pod, "http") !== servesPlain && `${labelOf(pod)} is wrong about plain clients`),
      // While the old CA is kept, the members still show its certificates, which a user's new Secret need not trust.
      ...(tls && !(tls.keepOldCa && tls.clientSecretName) ? pods : []).map(
        (pod) => !answers(pod, "https") && `${labelOf(pod)} does not serve the client's Secret`,
      ),
      ...certificates.map((secret) => !tls?.keepOldCa && secret !== wanted && `a member shows ${secret}`),
      ...(node.etcdsOn(claims)[0]?.members ?? []).map(
        ({ url }) => url.startsWith("https:") !== !!tls && `a peer URL is ${url}`,
      ),
      secrets.length > mostSecrets && `there are still ${secrets.map(labelOf)}`,
      ...this.lifetimes(name).map(
        ({ from, to, label }) => to - server.now < (to - from) / 3.5 && `${label} was not renewed`,
      ),
    ];
  }

  private lifetimes(owner?: string) {
    const secrets = this.cluster.server.list("Secret").filter((secret) => !isBystander(secret));
    return secrets
      .filter((secret) => !owner || ownerNameOf(secret) === owner)
      .map((secret) => {
        const { validFrom, validTo } = new X509Certificate(textsOf(secret)["tls.crt"]);
        return { from: Date.parse(validFrom), to: Date.parse(validTo), label: labelOf(secret) };
      });
  }
}

// What everybody but the provider does to the cluster.

import { bytesOf, requestOf } from "../../dev/csi/claims";
import { EXPANSION } from "../../dev/csi/orders";
import type { Kube } from "../../dev/kube";
import { PROVISIONER } from "../../dev/node/volumes";
import { CLASS_KINDS } from "./class-kinds";
import { volumesIn } from "./class-volumes";
import type { Drift, Fault } from "./moves";
import { BYSTANDER, THEIR_LABEL, viewOf } from "./reading";
import type { Subject } from "./subjects";
import type { Venue } from "./venue";

const CLAIM = "PersistentVolumeClaim";

export class Others {
  readonly faults = new Set<Fault>();
  private readonly id: string;
  private readonly kube: Kube;

  constructor(
    private readonly venue: Venue,
    private readonly subject: Subject,
  ) {
    this.id = venue.id;
    this.kube = venue.world.kube;
  }

  async prepare() {
    const { id, kube } = this;
    const settings = {
      provisioner: PROVISIONER,
      allowVolumeExpansion: true,
      volumeBindingMode: "WaitForFirstConsumer",
    };
    for (const [name, reclaimPolicy] of Object.entries({ fast: "Delete", slow: "Retain" })) {
      const metadata = { name: `${id}-${name}`, labels: { [BYSTANDER]: "true" } };
      await kube.create("StorageClass", { metadata, reclaimPolicy, ...settings });
    }
    await this.createNamespace();
  }

  /** The bystanders have names like those of the resource's own objects. */
  private async createNamespace() {
    const { id, kube } = this;
    const metadata = (name: string) => ({ name, namespace: id, labels: { [BYSTANDER]: "true" } });
    const storageClassName = this.subject.type === "StorageClass" ? `${id}-one` : `${id}-fast`;
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await kube.create("Namespace", { metadata: { name: id } });
    await kube.create(CLAIM, { metadata: metadata(`data-${id}-one-backup-0`), spec });
    await kube.create("Service", { metadata: metadata(`${id}-one-metrics`), spec: { clusterIP: "None" } });
    await this.venue.addBelongings?.();
  }

  /** Says whether there was anything to do it to. */
  async drift(what: Drift, which: number, name: string, objects: any[]): Promise<boolean> {
    const { id, kube } = this;
    const { primary, pods, claims, others } = viewOf(this.subject, name, objects);
    const pick = <T>(items: T[]) => items[which % items.length];
    const patch = async (object: any, changes: object) =>
      !!object && !!(await kube.patch(object.kind, object.metadata.name, changes, object.metadata.namespace));
    const remove = async (...doomed: any[]) => {
      if (!doomed[0]) return false;
      for (const { kind, metadata } of doomed.filter(Boolean))
        await kube.delete(kind, metadata.name, metadata.namespace);
      return true;
    };
    const services = others.filter(({ kind }) => kind === "Service");
    const claim = pick(claims);

    switch (what) {
      case "patch":
        return patch(primary, pick(this.subject.patches));
      case "their label":
        return patch(pick([primary, ...services.slice(0, 1), ...claims.slice(0, 1)]), {
          metadata: { labels: { [THEIR_LABEL]: "true" } },
        });
      case "our label":
        return (
          !!primary?.metadata.labels?.team &&
          patch(primary, { metadata: { labels: { team: pick([null, "drifted"]) } } })
        );
      case "strip marks": {
        const marks = Object.keys(primary?.metadata.annotations ?? {}).filter((key) =>
          key.startsWith("pulumi-kube-storage/"),
        );
        return patch(primary, { metadata: { annotations: Object.fromEntries(marks.map((key) => [key, null])) } });
      }
      case "delete primary":
        return remove(primary);
      case "make anew":
        await remove(primary);
        // A finalizer holds an attributes class for a moment.
        await this.venue.settle();
        return !!(await kube.create(this.subject.kind as "StorageClass", {
          metadata: { name },
          ...CLASS_KINDS[this.subject.kind].required,
          parameters: { made: "anew" },
        }));
      case "patch volume": {
        const volume = volumesIn(objects).find(({ spec }) => spec.storageClassName === name);
        const policies = ["Retain", "Delete"].map((policy) => ({ persistentVolumeReclaimPolicy: policy }));
        return patch(volume, { spec: pick([...policies, { mountOptions: ["drifted"] }]) });
      }
      case "delete Service":
        return remove(pick(services));
      case "delete CronJob":
        return remove(others.find(({ kind }) => kind === "CronJob"));
      case "delete pod":
        return remove(pick(pods));
      case "unlabel pod":
        return patch(pick(pods), { metadata: { labels: { [this.subject.podLabel]: null } } });
      case "grow claim": {
        const canGrow =
          claim?.status.phase === "Bound" && [...this.faults].every((fault) => fault === "stalled growth");
        return canGrow && patch(claim, { spec: { resources: { requests: { storage: "40Gi" } } } });
      }
      case "delete claim":
        return remove(
          claim,
          pods.find((pod) => claim?.metadata.name.endsWith(pod.metadata.name)),
        );
      case "remove member":
        return !!this.subject.managesMembers && pods.length > 0 && !!this.venue.etcds?.removeMember(pick(pods));
      case "delete claims":
        return claims.length > 0 && remove(...claims, ...pods);
      case "delete namespace":
        await this.lift(objects);
        await kube.delete("Namespace", id);
        await this.awaitNoNamespace();
        return true;
    }
  }

  /** A watch may not have seen the delete yet, so the create is what tells. */
  private async awaitNoNamespace(): Promise<void> {
    await this.venue.settle();
    await this.createNamespace().catch((error) =>
      error.status === 409 ? this.awaitNoNamespace() : Promise.reject(error),
    );
  }

  async begin(fault: Fault, objects: any[]) {
    const { id, kube } = this;
    const metadata = { name: "storage", namespace: id };
    const claims = objects.filter(({ kind }) => kind === CLAIM);
    if (fault === "stalled growth") await this.annotate(claims, "stall");
    if (this.faults.has(fault)) return;
    this.faults.add(fault);
    if (fault === "alarm") this.venue.setAlarm?.(true);
    if (fault === "class cannot expand")
      await kube.patch("StorageClass", `${id}-fast`, { allowVolumeExpansion: false });
    const sizes = claims.map((claim) => bytesOf(requestOf(claim)) / 2 ** 30);
    if (fault === "limit range") {
      const max = { storage: `${Math.max(15, ...sizes)}Gi` };
      await kube.create("LimitRange", { metadata, spec: { limits: [{ type: CLAIM, max }] } });
    }
    if (fault === "quota") {
      // There is room for one claim to grow by 10Gi, and not for three. The sandbox has no controller to write the status.
      const used = sizes.reduce((sum, size) => sum + size, 0);
      const hard = { "requests.storage": `${used + 15}Gi` };
      const quota = await kube.create("ResourceQuota", { metadata, spec: { hard } });
      await kube.patchStatus("ResourceQuota", quota, { hard, used: { "requests.storage": `${used}Gi` } });
    }
  }

  async lift(objects: any[]) {
    const { id, kube } = this;
    const { faults } = this;
    if (faults.has("stalled growth"))
      await this.annotate(
        objects.filter(({ kind }) => kind === CLAIM),
        null,
      );
    if (faults.has("class cannot expand"))
      await kube.patch("StorageClass", `${id}-fast`, { allowVolumeExpansion: true });
    if (faults.has("limit range")) await kube.delete("LimitRange", "storage", id);
    if (faults.has("quota")) await kube.delete("ResourceQuota", "storage", id);
    this.venue.setAlarm?.(false);
    faults.clear();
  }

  private async annotate(claims: any[], expansion: string | null) {
    for (const { metadata } of claims.filter((claim) => !claim.metadata.labels?.[BYSTANDER])) {
      await this.kube.patch(
        CLAIM,
        metadata.name,
        { metadata: { annotations: { [EXPANSION]: expansion } } },
        metadata.namespace,
      );
    }
  }
}

// The rules for the disks behind an etcd's claims. Only the model knows which of them have held data.

import type { ModelCluster } from "../model/cluster";
import { type Draft, deletesSnapshots, deletesVolumes, objectNameOf } from "./draft";
import type { Memory } from "./memory";
import { rule, timedOut, type Update } from "./promise";
import { isBackupClaim, ownerNameOf } from "./reading";

const claimOf = ({ spec }: any) => ({ kind: "PersistentVolumeClaim", metadata: spec.claimRef });
const labelOf = (volume: any) => `the disk of ${volume.spec.claimRef.name}`;
const ownerOf = (volume: any) => ownerNameOf(claimOf(volume));
const asksToDelete = (draft: Draft, volume: any) =>
  isBackupClaim(claimOf(volume)) ? deletesSnapshots(draft) : deletesVolumes(draft);

export class Disks {
  /** The volumes that an update has seen under "Retain", by name. Nobody's delete may take them. */
  private readonly kept = new Set<string>();
  private readonly gone: any[] = [];

  constructor(private readonly cluster: ModelCluster) {}

  notice(volume: any, isGone: boolean) {
    if (isGone && volume.spec?.claimRef && this.hasHeldData(volume)) this.gone.push(volume);
  }

  /** After somebody else has deleted something. */
  checkOthers() {
    rule(
      "under Retain no disk goes",
      this.gone.splice(0).map((volume) => this.kept.has(volume.metadata.name) && `${labelOf(volume)} is gone`),
    );
  }

  /** Before `memory` learns of the update. Gives a word for each thing that has happened. */
  check(update: Update, memory: Memory): string[] {
    const { draft, before, after, result } = update;
    const isDeclared = (volume: any) => !draft.removed && ownerOf(volume) === objectNameOf(draft);
    const mayGo = (volume: any) => {
      const { mayDelete, mayDeleteSnapshots } = memory.of(ownerOf(volume));
      const hadConsent = isBackupClaim(claimOf(volume)) ? mayDeleteSnapshots : mayDelete;
      return hadConsent && (!isDeclared(volume) || asksToDelete(draft, volume));
    };
    const gone = this.gone.splice(0);
    rule(
      "under Retain no disk goes",
      gone.map((volume) => !mayGo(volume) && `${labelOf(volume)} is gone`),
    );
    rule(
      "a disk gets only its own policy back",
      gone.map((volume) => !this.isOnDeletingClass(volume) && `${labelOf(volume)} is gone, and its class retains`),
    );

    const hasClaim = (objects: any[], { spec }: any) => objects.some((one) => one.metadata.uid === spec.claimRef.uid);
    const released = this.volumes().filter((volume) => hasClaim(before, volume) && !hasClaim(after, volume));
    const mustGo = (volume: any) =>
      mayGo(volume) && (!isDeclared(volume) || (memory.of(ownerOf(volume)).mustDelete && !memory.isDisturbed));
    rule(
      "with consent no disk is leaked",
      released.map((one) => result.ok && mustGo(one) && this.isOnDeletingClass(one) && `${labelOf(one)} is left`),
    );
    return [...gone.map(() => "disk deleted"), ...released.map(() => "disk kept")];
  }

  /** After `memory` has learned of the update. */
  note({ draft, result, action, before }: Update, memory: Memory) {
    const hasLooked = result.ok ? !memory.isStale : timedOut(result) && !!action;
    for (const volume of this.volumes().filter(({ status }) => status.phase === "Bound")) {
      if (draft.removed || ownerOf(volume) !== objectNameOf(draft)) continue;
      // Without waiting, an update can end before a new claim is bound.
      const wasBound = before.some(({ spec }) => spec?.volumeName === volume.metadata.name);
      const isUsed = !isBackupClaim(claimOf(volume)) || draft.values.backup?.volumeClaimTemplate;
      if (asksToDelete(draft, volume)) this.kept.delete(volume.metadata.name);
      else if (hasLooked && isUsed && (wasBound || draft.values.waitForReady !== false))
        this.kept.add(volume.metadata.name);
    }
  }

  private volumes() {
    return this.cluster.server.list("PersistentVolume").filter((volume) => volume.spec.claimRef && ownerOf(volume));
  }

  private isOnDeletingClass({ spec }: any) {
    return this.cluster.server.find("StorageClass", spec.storageClassName).reclaimPolicy === "Delete";
  }

  private hasHeldData({ metadata: { name } }: any) {
    const { node } = this.cluster;
    const hasFiles = [...node.tools.files.keys()].some((key) => key.startsWith(`${name}/`));
    return hasFiles || node.hasServed({ spec: { volumeName: name } });
  }
}

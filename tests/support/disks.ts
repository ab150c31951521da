// PersistentVolumes as the administrator sees them.

import { eventually, kube } from "./cluster";

export async function policiesOf(disks: string[]) {
  const volumes = await Promise.all(disks.map((name) => kube.find("PersistentVolume", name)));
  return volumes.map((volume) => volume?.spec?.persistentVolumeReclaimPolicy);
}

/** Their claims are gone, and they stay. */
export function expectKept(disks: string[]) {
  expect(disks.length).toBeGreaterThan(0);
  return eventually(async () => {
    for (const name of disks) {
      const { metadata, spec, status }: any = await kube.get("PersistentVolume", name);
      const state = [status.phase, spec.persistentVolumeReclaimPolicy, metadata.deletionTimestamp];
      expect(state).toEqual(["Released", "Retain", undefined]);
    }
  });
}

export function expectGone(disks: string[]) {
  expect(disks.length).toBeGreaterThan(0);
  return eventually(async () => expect(await policiesOf(disks)).toEqual(disks.map(() => undefined)));
}

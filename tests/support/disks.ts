// PersistentVolumes as the administrator sees them.

import { Cache } from "../../dev/cache";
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

/** Gives a function that ends the watch, and lists each pair of size and attributes class that any claim has asked for. */
export async function watchClaimSpecs(namespace: string) {
  const seen = new Set<string>();
  const claims = new Cache(kube, "PersistentVolumeClaim", ({ metadata, spec }) => {
    if (metadata.namespace === namespace)
      seen.add(`${spec.resources.requests.storage} ${spec.volumeAttributesClassName}`);
  });
  await claims.start();
  return () => {
    claims.stop();
    return [...seen];
  };
}

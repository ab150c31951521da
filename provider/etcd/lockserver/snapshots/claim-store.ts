// A claim as a store. Pods mount it, so a snapshot is saved and read in place.

import { quoted } from "../../../util/wording";
import { literalArgument } from "../pods/flags";
import { GUNZIP_SCRIPT, LISTING_SCRIPT, NAMING_SCRIPT, PRUNE_SCRIPT } from "./files";
import { containerLike, SNAPSHOTS, SNAPSHOTS_MOUNT } from "./pods";
import { FETCH, isGzipped, type Store } from "./store";

export const BUSYBOX_IMAGE = "busybox:1.37";

const READ_ONLY = { ...SNAPSHOTS_MOUNT, readOnly: true };
const UNZIPPED = { name: "unzipped", mountPath: "/unzipped" };

/** `owner` is the lockserver's name. */
export function claimStore(owner: string, claimName: string, image = BUSYBOX_IMAGE): Store {
  return {
    label: `the claim ${quoted(claimName)}`,
    access: { volumes: [{ name: SNAPSHOTS_MOUNT.name, persistentVolumeClaim: { claimName } }] },
    keeping: (member, { saved, name, env }, { keep, since }) =>
      containerLike(member, {
        name: "prune",
        image,
        command:
          keep === undefined
            ? ["sh", "-c", NAMING_SCRIPT, "prune", saved, name]
            : ["sh", "-c", PRUNE_SCRIPT, "prune", saved, name, owner, String(keep), String(since)],
        workingDir: SNAPSHOTS,
        env,
        volumeMounts: [SNAPSHOTS_MOUNT],
      }),
    fetching(member, file) {
      const stored = `${SNAPSHOTS}/${literalArgument(file)}`;
      if (!isGzipped(file)) return { initContainers: [], volumes: [], path: stored, mount: READ_ONLY };
      const path = `${UNZIPPED.mountPath}/snapshot.db`;
      const command = ["sh", "-c", GUNZIP_SCRIPT, FETCH, stored, path];
      const gunzip = containerLike(member, { name: FETCH, image, command, volumeMounts: [READ_ONLY, UNZIPPED] });
      return { initContainers: [gunzip], volumes: [{ name: UNZIPPED.name, emptyDir: {} }], path, mount: UNZIPPED };
    },
    listing: (member) =>
      containerLike(member, {
        name: "list",
        image,
        command: ["sh", "-c", LISTING_SCRIPT],
        workingDir: SNAPSHOTS,
        volumeMounts: [READ_ONLY],
      }),
    readListing: (lines) =>
      lines.flatMap((line) => {
        const [, seconds, size, revision, file] = /^(\d+) (\d+) (\d*) \.\/(.+)$/.exec(line) ?? [];
        return file
          ? { file, savedAt: Number(seconds) * 1000, size: Number(size), revision: revision || undefined }
          : [];
      }),
  };
}

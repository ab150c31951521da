import { listed } from "../../util/wording";

export interface Version {
  minor: number;
  patch: number;
}

/** For each minor version, the oldest patch release that can upgrade to the next minor version. */
const UPGRADE_FLOOR: Record<number, number> = { 5: 32, 6: 11 };

/** Reads tags such as `v3.5.17`, `3.5.21-0` and `v3.6.1@sha256:…`. */
export function versionOf(image: string | undefined): Version | undefined {
  const match = /:v?3\.(\d+)\.(\d+)(?:[-_+][\w.-]*)?(?:@.*)?$/.exec(image ?? "");
  return match ? { minor: Number(match[1]), patch: Number(match[2]) } : undefined;
}

function spell({ minor, patch }: Version): string {
  return `3.${minor}.${patch}`;
}

/** Why etcd does not support going from the members that run to the wanted version, if it does not. */
export function upgradeProblem(running: readonly Version[], wanted: Version): string | undefined {
  const [oldest] = running.toSorted((a, b) => a.minor - b.minor || a.patch - b.patch);
  if (!oldest) return undefined;
  const step = `etcd cannot go from ${listed([...new Set(running.map(spell))])} to ${spell(wanted)}`;
  // The cluster's version is that of its oldest member, so a rollback works until the last member has been upgraded.
  if (wanted.minor < oldest.minor) {
    return `${step}: a downgrade needs etcd's own downgrade procedure or a restore. Stay on 3.${oldest.minor} or later.`;
  }
  const floor = UPGRADE_FLOOR[oldest.minor] ?? 0;
  if (wanted.minor > oldest.minor && oldest.patch < floor) {
    return `${step}: 3.${oldest.minor + 1} needs every member on 3.${oldest.minor}.${floor} or later. Upgrade to that first.`;
  }
  if (wanted.minor > oldest.minor + 1) {
    return `${step}: it upgrades one minor version at a time. Upgrade to the latest 3.${oldest.minor + 1} first.`;
  }
  return undefined;
}

/** Whether a release has a feature, given the first patch release that has it in each older minor version. */
export function hasFeature(version: Version | undefined, firstPatches: Record<number, number>): boolean {
  return !version || version.patch >= (firstPatches[version.minor] ?? 0);
}

/** The flags with which this version does not start. */
export function droppedFlags(flags: readonly string[], { minor }: Version): string[] {
  return flags.filter(
    (flag) => (minor >= 6 && flag === "enable-v2") || (minor >= 7 && flag.startsWith("experimental-")),
  );
}

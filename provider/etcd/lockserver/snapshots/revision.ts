// The revision at which a restored etcd starts. Clients that watch it rely on it never going backwards.

import { hasFeature, type Version } from "../../shared/versions";

const EPOCH = Date.UTC(2026, 0, 1);
/** More writes than etcd takes in a second, and the distance that the clock covers in one. */
const MARGIN = 1_000_000n;

export function bumpsRevision(version: Version | undefined): boolean {
  return hasFeature(version, { 3: Infinity, 4: 27, 5: 10 });
}

/**
 * What to add to the snapshot's revision. The sum is the time in microseconds, which outruns every earlier etcd,
 * including one that has left no trace. `replaced` is the old etcd's revision, which counts if a clock was wrong.
 */
export function bumpFor(snapshot: bigint, replaced: bigint, now: number): bigint {
  const byClock = BigInt(Math.max(0, Math.floor(now - EPOCH))) * 1000n;
  const start = [snapshot + MARGIN, replaced + MARGIN].reduce((a, b) => (a > b ? a : b), byClock);
  return start - snapshot;
}

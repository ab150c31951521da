import { confirmEmpty } from "../../provider/etcd/lockserver/snapshots/restore";
import { whyTooLarge } from "../../provider/etcd/lockserver/snapshots/restore-check";
import { bumpFor } from "../../provider/etcd/lockserver/snapshots/revision";
import { seemsToHaveData } from "../../provider/etcd/shared/claim-state";

const MIB = 1024n ** 2n;
const START = Date.UTC(2026, 5, 1);
const MINUTE = 60_000;

/** The revision at which the restored etcd starts. */
const restore = (snapshot: bigint, replaced: bigint, now: number) => snapshot + bumpFor(snapshot, replaced, now);

test("the revision rises over a chain of restores, though each etcd is lost without a trace", () => {
  const first = restore(500n, 0n, START);
  const second = restore(first + 100_000n, 0n, START + MINUTE);
  const third = restore(500n, 0n, START + 2 * MINUTE);
  expect([first > 500n, second > first + 100_000n, third > second + 100_000n]).toEqual([true, true, true]);
});

test("the revision is above that of a hundred chained restores of release 1.0.0", () => {
  const bump = 1_000_000_000n + BigInt(START - Date.UTC(2026, 0, 1));
  expect(restore(500n, 0n, START)).toBeGreaterThan(100n * bump);
});

test("with a wrong clock, the revision is still above the snapshot's and the old etcd's", () => {
  expect(restore(500n, 2n ** 60n, 0)).toBeGreaterThan(2n ** 60n);
  expect(restore(2n ** 60n, 0n, START)).toBeGreaterThan(2n ** 60n);
});

test.each<[bigint, string, number | undefined, RegExp]>([
  [200n, "1Gi", undefined, /^fits$/],
  [320n, "1Gi", undefined, /quota of 256Mi. Declare larger volumes/],
  [256n, "1Gi", undefined, /quota of 256Mi/],
  [320n, "1Gi", 400, /^fits$/],
  [320n, "10Gi", 300, /quota of 300Mi. Raise/],
  [700n, "1Gi", 900, /no room for etcd's log/],
])("a database of %d MiB on volumes of %s with a quota of %s MiB", (size, storage, quota, expected) => {
  const values = {
    dataVolumeClaimTemplate: { resources: { requests: { storage } } },
    ...(quota && { extraFlags: { "quota-backend-bytes": String(quota * 2 ** 20) } }),
  };
  expect(whyTooLarge(values, size * MIB) ?? "fits").toMatch(expected);
});

test.each<[string, number | undefined, boolean, string | undefined]>([
  ["waits in its back-off", undefined, false, undefined],
  ["has just started again", 1000, false, "wait"],
  ["keeps running", MINUTE, true, "fail"],
])("a restore over a member that found no data and now %s", (_what, uptime, hasData, action) => {
  const state = uptime ? { running: { startedAt: new Date(START - uptime).toISOString() } } : { waiting: {} };
  const lastState = { terminated: { message: "couldn't find local name" } };
  const pod = { metadata: {}, status: { containerStatuses: [{ name: "etcd", state, lastState }] } };
  const claim = { metadata: {}, spec: { volumeName: "new" } };
  const live: any = { at: START, primary: { metadata: {} }, members: [{ pod, claim }] };
  expect([seemsToHaveData(live), confirmEmpty({ label: "topo" } as any, live)?.action]).toEqual([hasData, action]);
});

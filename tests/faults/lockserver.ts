// What only an EtcdLockserver can do: change its members, turn TLS on and restore a snapshot.
import { DISPOSABLE, etcdScenarios, type Operation, scenarioOf } from "./etcd";
import type { Site } from "./etcd-site";
import { ETCD_LOCKSERVER, lockserverOf, NAME } from "./etcd-subjects";
import type { Scenarios } from "./scenario";

const PATIENT = { customTimeouts: { update: "5m", create: "5m" } };
const LONG = { struckReads: "first", carriesLabels: true, losesLateLabels: true, keepsQuorum: true } as const;

/** The schedule does not fire during a test. */
export function backupOf({ storageClassName }: Site) {
  const schedule = `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;
  return { schedule, volumeClaimTemplate: { storageClassName, resources: { requests: { storage: "1Gi" } } } };
}

/** What `kubectl create job --from=cronjob/topo-backup` does. */
async function saveSnapshot({ namespace, world }: Site) {
  const { metadata, spec } = (await world.kube.get("CronJob", `${NAME}-backup`, namespace)).spec.jobTemplate;
  const name = `${NAME}-backup-1`;
  await world.kube.create("Job", { metadata: { ...metadata, name, namespace }, spec });
  await world.eventually(async () =>
    expect((await world.kube.get("Job", name, namespace)).status.completionTime).toBeTruthy(),
  );
}

const scale =
  (members: number): Operation =>
  async (site, stack) => {
    const before = await site.start(stack, DISPOSABLE);
    return {
      ...LONG,
      program: site.program({ ...DISPOSABLE, replicas: members }, PATIENT),
      async verify() {
        await site.expectRunning({ size: "10Gi", value: "precious", members });
        const { pods, claims } = await site.identity();
        expect([pods[0], claims[0]]).toEqual([before.pods[0], before.claims[0]]);
      },
    };
  };

const move: Operation = async (site, stack) => {
  await site.start(stack, DISPOSABLE);
  return {
    ...LONG,
    program: site.program({ ...DISPOSABLE, size: "9Gi", allowVolumeMigration: true }, PATIENT),
    verify: () => site.expectRunning({ size: "9Gi", value: "precious" }),
  };
};

const turnTlsOn: Operation = async (site, stack) => {
  const { claims } = await site.start(stack, DISPOSABLE);
  return {
    ...LONG,
    program: site.program({ ...DISPOSABLE, tls: {} }, PATIENT),
    async verify() {
      await site.expectRunning({ size: "10Gi", value: "precious" });
      expect(await site.claimUids()).toEqual(claims);
      for (const { spec } of await site.pods()) {
        const urls = spec.containers[0].args.filter((flag) => /^--listen-(client|peer)-urls/.test(flag));
        expect(urls).toEqual(Array(2).fill(expect.stringMatching(/=https:[^,]+$/)));
      }
    },
  };
};

const restore: Operation = async (site, stack) => {
  const settings = { ...DISPOSABLE, backup: backupOf(site) };
  await site.start(stack, settings);
  await saveSnapshot(site);
  await (await site.etcd()).put("key", "spoilt");
  const restoreFrom = { claimName: `${NAME}-backup`, file: `${NAME}-backup-1.db` };
  return {
    struckReads: "first",
    program: site.program({ ...settings, restoreFrom }, PATIENT),
    verify: () => site.expectRunning({ size: "10Gi", value: "precious" }),
  };
};

export const LOCKSERVER_SCENARIOS: Scenarios = {
  ...etcdScenarios(ETCD_LOCKSERVER),
  "scale up": scenarioOf(ETCD_LOCKSERVER, scale(3)),
  "scale down": scenarioOf(lockserverOf(3), scale(1)),
  move: scenarioOf(lockserverOf(3), move),
  "turn TLS on": scenarioOf(lockserverOf(3), turnTlsOn),
  restore: scenarioOf(ETCD_LOCKSERVER, restore),
};

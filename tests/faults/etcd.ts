// What all three etcd resources can do.
import type { Driver } from "../support/driver";
import { Site } from "./etcd-site";
import type { Subject } from "./etcd-subjects";
import { type Scenario, type Scenarios, THEIR_LABEL, type Trial } from "./scenario";

export type Operation = (site: Site, stack: Driver) => Promise<Pick<Trial, "program" | "verify"> & Partial<Trial>>;

// Data may go where the program says so. Operations that must keep it run with that consent given, as the harder case.
export const DISPOSABLE = { volumeRetention: "Delete" };

async function expectKept(site: Site, claimUids: string[], size: string) {
  await site.expectRunning({ size, value: "precious" });
  expect(await site.claimUids()).toEqual(claimUids);
  for (const { metadata } of [await site.main(), ...(await site.claims())])
    expect({ name: metadata.name, labels: metadata.labels }).toMatchObject({ labels: THEIR_LABEL });
}

const OPERATIONS: Record<string, Operation> = {
  async create(site) {
    return { program: site.program(), verify: () => site.expectRunning({ size: "10Gi", value: "" }) };
  },

  async update(site, stack) {
    const { claims: claimUids } = await site.start(stack, DISPOSABLE);
    return {
      program: site.program({ ...DISPOSABLE, size: "20Gi", rolled: true }),
      carriesLabels: true,
      losesLateLabels: true,
      keepsQuorum: true,
      async verify() {
        await expectKept(site, claimUids, "20Gi");
        for (const { spec } of await site.pods())
          expect(JSON.stringify(spec).includes("ROLLED")).toBe(site.subject.rolls);
      },
    };
  },

  async replace(site, stack) {
    const { claims: claimUids } = await site.start(stack, DISPOSABLE);
    return {
      program: site.program({ ...DISPOSABLE, size: "9Gi" }),
      async verify() {
        await site.expectRunning({ size: "9Gi", value: "" });
        expect((await site.claimUids()).filter((uid) => claimUids.includes(uid))).toEqual([]);
      },
    };
  },

  async adopt(site) {
    const former = site.world.stack();
    const { claims: claimUids } = await site.start(former, DISPOSABLE);
    const { uid } = (await site.main()).metadata;
    return {
      program: site.program({ adopt: "force" }),
      carriesLabels: true,
      keepsQuorum: true,
      async verify() {
        await site.world.stack(former).destroy();
        await expectKept(site, claimUids, "10Gi");
        expect((await site.main()).metadata.uid).toBe(uid);
      },
    };
  },

  async delete(site, stack) {
    await site.start(stack, DISPOSABLE);
    return { program: {}, verify: () => site.expectOnly([]) };
  },

  async retain(site, stack) {
    const { claims: claimUids } = await site.start(stack);
    return { program: {}, verify: () => site.expectOnly(claimUids) };
  },
};

export function scenarioOf(subject: Subject, operation: Operation): Scenario {
  return async (world) => {
    const [site, stack] = [await Site.prepare(subject, undefined, world), world.stack()];
    const prepared = await operation(site, stack).catch(async (error) => {
      await site.remove();
      throw error;
    });
    const { path, namespace } = site;
    const struckReads = "first and after writes";
    return { stack, path, namespace, struckReads, carriesLabels: false, cleanUp: () => site.remove(), ...prepared };
  };
}

export function etcdScenarios(subject: Subject): Scenarios {
  return Object.fromEntries(Object.entries(OPERATIONS).map(([name, one]) => [name, scenarioOf(subject, one)]));
}

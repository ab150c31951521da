import { Driver } from "../support/driver";
import { Site } from "./etcd-site";
import type { Subject } from "./etcd-subjects";
import { type Scenarios, THEIR_LABEL, type Trial } from "./scenario";

type Operation = Pick<Trial, "program" | "verify"> & Partial<Trial>;

const DISPOSABLE = { volumeRetention: "Delete" };

async function expectKept(site: Site, claimUids: string[], size: string) {
  await site.expectRunning({ size, value: "precious" });
  expect(await site.claimUids()).toEqual(claimUids);
  for (const { metadata } of [await site.main(), ...(await site.claims())])
    expect({ name: metadata.name, labels: metadata.labels }).toMatchObject({ labels: THEIR_LABEL });
}

// Data may go where the program says so. Operations that must keep it run with that consent given, as the harder case.
const OPERATIONS: Record<string, (site: Site, stack: Driver, subject: Subject) => Promise<Operation>> = {
  async create(site) {
    return { program: site.program(), verify: () => site.expectRunning({ size: "10Gi", value: "" }) };
  },

  async update(site, stack, { rolls }) {
    const { claims: claimUids } = await site.start(stack, DISPOSABLE);
    return {
      program: site.program({ ...DISPOSABLE, size: "20Gi", rolled: true }),
      carriesLabels: true,
      async verify() {
        await expectKept(site, claimUids, "20Gi");
        for (const { spec } of await site.pods()) expect(JSON.stringify(spec).includes("ROLLED")).toBe(rolls);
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
    const former = new Driver();
    const { claims: claimUids } = await site.start(former, DISPOSABLE);
    const { uid } = (await site.main()).metadata;
    return {
      program: site.program({ adopt: "force" }),
      carriesLabels: true,
      async verify() {
        await former.destroy();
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

export function etcdScenarios(subject: Subject): Scenarios {
  const prepare = async (operation: string): Promise<Trial> => {
    const [site, stack] = [await Site.prepare(subject), new Driver()];
    const prepared = await OPERATIONS[operation](site, stack, subject).catch(async (error) => {
      await site.remove();
      throw error;
    });
    return { stack, path: site.path, carriesLabels: false, cleanUp: () => site.remove(), ...prepared };
  };
  return Object.fromEntries(Object.keys(OPERATIONS).map((operation) => [operation, () => prepare(operation)]));
}

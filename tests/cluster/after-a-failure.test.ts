// After an update has failed or was killed, the user may undo the edit, make another or destroy, and loses nothing.
import { FaultProxy, statusAnswer } from "../../dev/proxy";
import { type Site, scenarioFor } from "../faults/etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, LOCKSERVERS, SUBJECTS } from "../faults/etcd-subjects";
import { THEIR_LABEL } from "../faults/scenario";
import { eventually, kube, sandbox, unique } from "../support/cluster";
import { secret } from "../support/description";
import { Driver } from "../support/driver";
import { reportOf } from "../support/gate";
import { kill, timeOut, writeOf } from "../support/interruptions";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { holderOf } from "../support/roles";
import { expectLive, storageClass, uidOf } from "../support/storage-class";
import { startWebhook } from "../support/webhook";

const DELETE = { volumeRetention: "Delete" };
const STALLS = { parameters: { expansion: "stall" } };
const MISSING_IMAGE = "gcr.io/etcd-development/missing-etcd";
const CONTINUE = { flags: ["--continue-on-error"], mayFail: true };

/** An update with these settings that times out: on an image that never starts, or else on a growth that stalls. */
function failWith(site: Site, stack: Driver, settings: object) {
  if (!site.subject.rolls)
    return timeOut(stack, site.program({ ...settings, size: "20Gi" }), () => site.expectRequests("20Gi"));
  const image = `${MISSING_IMAGE}:${site.subject === ETCD_LOCKSERVER ? "v3.6.14" : "v3.5.17"}`;
  return timeOut(stack, site.program({ ...settings, image }), async () =>
    expect(JSON.stringify((await site.pods()).map(({ status }) => status))).toMatch(/ImagePull/),
  );
}

describe("consent to delete", () => {
  scenarioFor(
    SUBJECTS,
    "a failed update that set Delete grants none, so removing the resource keeps the claims",
    async ({ site, stack }) => {
      const { claims } = await site.start(stack);
      await failWith(site, stack, DELETE);
      for (const refresh of [false, true])
        expect(await reportOf(await stack.preview({}, { refresh }))).toMatchObject({ losesData: false });
      await stack.up({});
      await site.expectOnly(claims);
    },
    STALLS,
  );

  scenarioFor(
    [ETCD_LOCKSERVER, ETCD_CLUSTER],
    "a failed update that set Delete grants none, so a refresh and a new name keep the claims",
    async ({ site, stack }) => {
      const { claims } = await site.start(stack);
      await failWith(site, stack, DELETE);
      await stack.refresh();
      const renamed = site.program({ metadata: { name: "other" }, waitForReady: false });
      expect(await reportOf(await stack.preview(renamed))).toMatchObject({ losesData: false });
      expect((await stack.up(renamed)).changes).toEqual({ etcd: "replace" });
      await site.expectKept(claims);
    },
    STALLS,
  );

  scenarioFor([ETCD_LOCKSERVER], "a failed update that set Delete allows no discard", async ({ site, stack }) => {
    const { claims } = await site.start(stack);
    await failWith(site, stack, DELETE);
    for (const refresh of [false, true])
      expect(await failure(stack, "up", site.program({ ...DELETE, size: "5Gi" }), { refresh })).toMatch(/Delete/);
    await site.expectKept(claims);
  });

  scenarioFor([ETCD_LOCKSERVER], "a failed update that set Retain withdraws it", async ({ site, stack }) => {
    const { claims } = await site.start(stack, DELETE);
    await failWith(site, stack, {});
    expect(await reportOf(await stack.preview({}))).toMatchObject({ losesData: false });
    await stack.up({});
    await site.expectOnly(claims);
  });

  scenarioFor([ETCD_LOCKSERVER], "a failed update under Delete leaves it in force", async ({ site, stack }) => {
    await site.start(stack, DELETE);
    await failWith(site, stack, DELETE);
    expect(await reportOf(await stack.preview({}))).toMatchObject({ losesData: true });
    await stack.up({});
    await site.expectOnly([]);
  });
});

describe("a growth", () => {
  scenarioFor(
    SUBJECTS,
    "undoing one that timed out is an update, which says what each claim asks for and has",
    async ({ site, stack }) => {
      const before = await site.start(stack, DELETE);
      await timeOut(stack, site.program({ ...DELETE, size: "20Gi" }), () => site.expectRequests("20Gi"));

      const plain = await stack.preview(site.program(DELETE));
      const refreshed = await stack.preview(site.program(DELETE), { refresh: true });
      expect(plain.changes).toEqual({ etcd: "update" });
      // A refresh can find that nothing is left to write.
      expect([undefined, "update"]).toContain(refreshed.changes.etcd);
      for (const preview of [plain, refreshed]) expect(await reportOf(preview)).toMatchObject({ losesData: false });
      expect((await stack.up(site.program(DELETE))).changes).toEqual({ etcd: "update" });
      await site.expectUntouched(before);
      await expectEmptyPlan(stack);
      for (const preview of [plain, refreshed])
        for (const { metadata } of await site.claims())
          expect(preview.warnings()).toMatch(new RegExp(`${metadata.name}.* asks for 20Gi.* has 10Gi`));
    },
    STALLS,
  );

  scenarioFor(
    SUBJECTS,
    "undoing one that was killed keeps the volumes",
    async ({ site, stack }) => {
      const before = await site.start(stack, DELETE);
      await kill(stack, site.program({ ...DELETE, size: "20Gi" }), ({ body }) => JSON.stringify(body).includes("20Gi"));
      expect(await reportOf(await stack.preview(site.program(DELETE), { refresh: true }))).toMatchObject({
        losesData: false,
      });
      await stack.up(site.program(DELETE), { refresh: true });
      await site.expectUntouched(before);
      await expectEmptyPlan(stack);
    },
    STALLS,
  );

  const UP_TO_50 = { parameters: { maxSize: "50Gi" } };

  scenarioFor(
    SUBJECTS,
    "one that the driver cannot give is lowered to a size that it can",
    async ({ site, stack }) => {
      const before = await site.start(stack, DELETE);
      await timeOut(stack, site.program({ ...DELETE, size: "100Gi" }), () => site.expectRequests("100Gi"));

      const lowered = site.program({ ...DELETE, size: "20Gi" });
      expect(await reportOf(await stack.preview(lowered))).toMatchObject({ losesData: false });
      expect((await stack.up(lowered)).changes).toEqual({ etcd: "update" });
      await site.expectRequests("20Gi");
      await site.expectRunning({ size: "20Gi", value: "precious" });
      await site.expectUntouched(before);
      await expectEmptyPlan(stack);
    },
    UP_TO_50,
  );

  scenarioFor(
    [ETCD_LOCKSERVER],
    "where Kubernetes lets no request be lowered, the error gives the size that the claim asks for",
    async ({ site, stack }) => {
      const before = await site.start(stack, DELETE);
      await timeOut(stack, site.program({ ...DELETE, size: "100Gi" }), () => site.expectRequests("100Gi"));

      // The answer of an API server without RecoverVolumeExpansionFailure.
      const message =
        'PersistentVolumeClaim "data-topo-0" is invalid: spec.resources.requests.storage: Forbidden: field can not be less than previous value';
      const body = { apiVersion: "v1", kind: "Status", status: "Failure", code: 422, reason: "Invalid", message };
      const proxy = await FaultProxy.start(sandbox);
      let refusals = 0;
      proxy.intercept = (request) => {
        if (!request.path.includes("/persistentvolumeclaims/") || !request.body.includes('"20Gi"')) return "forward";
        refusals++;
        return { status: 422, body };
      };
      const env = { KUBECONFIG: proxy.kubeconfig };
      const errors = await failure(stack, "up", site.program({ ...DELETE, size: "20Gi" }), { env }).finally(() =>
        proxy.stop(),
      );
      expect(refusals).toBeGreaterThan(0);
      expect(errors).toMatch("100Gi");
      expect(errors).not.toMatch("outside Pulumi");

      await stack.up(site.program(DELETE));
      await site.expectUntouched(before);
    },
    UP_TO_50,
  );

  scenarioFor(
    [ETCD_LOCKSERVER],
    "one that is killed while the StatefulSet is gone keeps the labels that others gave it",
    async ({ site, stack }) => {
      const before = await site.start(stack);
      await kill(stack, site.program({ size: "20Gi" }), writeOf("DELETE", site.path));
      await eventually(async () => expect(await site.main()).toBeUndefined());

      await stack.up(site.program({ size: "20Gi" }));
      expect((await site.main()).metadata.labels).toMatchObject(THEIR_LABEL);
      await site.expectUntouched(before);
      await expectEmptyPlan(stack);
    },
  );
});

describe("an adoption that fails under --continue-on-error", () => {
  scenarioFor(
    SUBJECTS,
    "the old resource's delete fails too, and the data survives",
    async ({ site, stack }) => {
      const before = await site.start(stack, DELETE);
      const result = await stack.up({ renamed: site.declare({ ...DELETE, adopt: true, size: "20Gi" }) }, CONTINUE);
      expect(result.errors("renamed")).toMatch(/expan/i);
      await site.expectUntouched(before);
      expect(result.errors("etcd")).not.toBe("");
      expect(stack.state("etcd")).toBeDefined();

      await stack.up({ renamed: site.declare({ ...DELETE, adopt: true }) });
      await site.expectUntouched(before);
      await expectEmptyPlan(stack);
    },
    { allowVolumeExpansion: false },
  );

  test.concurrent("StorageClass: the old resource's delete fails too, and the class survives", async () => {
    const [stack, webhook] = [new Driver(), await startWebhook()];
    const metadata = { name: unique("class"), labels: webhook.labels };
    try {
      await stack.up({ sc: storageClass({ metadata }) });
      const uid = await uidOf(kube, metadata.name);
      webhook.admit = ({ operation, dryRun }) => (operation === "UPDATE" && !dryRun ? "not today" : undefined);
      const result = await stack.up({ renamed: storageClass({ metadata, adopt: true }) }, CONTINUE);
      expect(result.errors("renamed")).toMatch("not today");
      expect(await uidOf(kube, metadata.name)).toBe(uid);
      expect(result.errors("sc")).not.toBe("");
    } finally {
      await webhook.stop();
    }
  });
});

const classPath = (name: string) => `/apis/storage.k8s.io/v1/storageclasses/${name}`;

/** A class that somebody else has labelled, and the program that swaps it. */
async function labelledClass(stack: Driver) {
  const name = unique("class");
  await stack.up({ sc: storageClass({ metadata: { name } }) });
  await kube.patch("StorageClass", name, { metadata: { labels: THEIR_LABEL } });
  return { name, swapped: { sc: storageClass({ metadata: { name }, reclaimPolicy: "Retain" }) } };
}

describe.each([
  ["its delete", "DELETE"],
  ["it has made the new object", "POST"],
] as const)("a replace that is killed after %s", (_point, method) => {
  scenarioFor(method === "DELETE" ? SUBJECTS : [ETCD_LOCKSERVER], "destroy leaves nothing", async ({ site, stack }) => {
    await stack.up(site.program(DELETE));
    await kill(stack, site.program({ ...DELETE, size: "5Gi" }), writeOf(method, site.path));
    await stack.destroy();
    await site.expectOnly([]);
  });

  test.concurrent("StorageClass: destroy leaves nothing", async () => {
    const stack = new Driver();
    const { name, swapped } = await labelledClass(stack);
    await kill(stack, swapped, writeOf(method, classPath(name)));
    await stack.destroy();
    const left = (await kube.list("StorageClass")).filter((one) => JSON.stringify(one).includes(stack.project));
    expect(left.map(({ metadata }) => metadata?.name)).toEqual([]);
  });
});

test.concurrent("a swap that is killed keeps others' labels, under the example role", async () => {
  const stack = new Driver({ env: await holderOf(["classes"]) });
  const { name, swapped } = await labelledClass(stack);
  await kill(stack, swapped, writeOf("DELETE", classPath(name)));
  await stack.up(swapped);
  await expectLive(kube, name, { reclaimPolicy: "Retain", metadata: { labels: THEIR_LABEL } });
});

describe("a secret stays out of the report and of plain state", () => {
  const [WORD, NUMBER] = ["correct-horse-battery", "73519246"];
  const SECRETS = {
    extraEnv: [{ name: "PASSWORD", value: secret(WORD) }],
    extraFlags: { "snapshot-count": secret(NUMBER) },
    annotations: { "example.com/password": secret(WORD) },
  };
  const sendsSecret = ({ body }: { body?: object }) => JSON.stringify(body ?? {}).includes(WORD);

  async function expectHidden(stack: Driver, program: any) {
    const failed = stack.stateText();
    const preview = await stack.preview(program, { refresh: true });
    const { output } = await stack.refresh();
    const report = (await reportOf(preview)).text;
    const places = { failed, preview: preview.stdout, report, output, refreshed: stack.stateText() };
    const leaks = Object.keys(places).filter((place) => [WORD, NUMBER].some((text) => places[place].includes(text)));
    expect(leaks).toEqual([]);
  }

  async function expectUndone(site: Site, stack: Driver) {
    expect(JSON.stringify(await site.main())).toContain(WORD);
    await expectHidden(stack, site.program());
    await stack.up(site.program());
    expect(JSON.stringify([await site.main(), await site.pods(), stack.stateText()])).not.toContain(WORD);
  }

  scenarioFor(LOCKSERVERS, "after the update that added it failed, and was undone", async ({ site, stack }) => {
    await stack.up(site.program());
    await failWith(site, stack, SECRETS);
    await expectUndone(site, stack);
  });

  scenarioFor(LOCKSERVERS, "after the update that added it was killed, and was undone", async ({ site, stack }) => {
    await stack.up(site.program());
    const { annotations: _undeclared, ...settings } = SECRETS;
    await kill(stack, site.program(settings), sendsSecret);
    await expectUndone(site, stack);
  });

  scenarioFor([ETCD_LOCKSERVER], "after the update that removed it failed", async ({ site, stack }) => {
    await stack.up(site.program(SECRETS));
    const proxy = await FaultProxy.start(sandbox);
    proxy.intercept = ({ isWrite, path }) =>
      isWrite && path === site.path ? statusAnswer(500, "InternalError") : "forward";
    await failure(stack, "up", site.program(), { env: { KUBECONFIG: proxy.kubeconfig } }).finally(() => proxy.stop());
    await expectUndone(site, stack);
  });

  test.concurrent("StorageClass: after the swap that added it was killed, and was undone", async () => {
    const [stack, name] = [new Driver(), unique("class")];
    const program = (more = {}) => ({ sc: storageClass({ metadata: { name }, parameters: { type: "ssd", ...more } }) });
    await stack.up(program());
    await kill(stack, program({ phrase: secret(WORD) }), writeOf("POST", classPath(name)));
    await expectHidden(stack, program());
    await stack.up(program());
    await expectLive(kube, name, { parameters: { type: "ssd" } });
  });
});

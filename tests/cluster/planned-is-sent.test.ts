// What a plan shows reaches the pods and the claims, and nothing else does.
import { READINESS } from "../../dev/node/etcd-container";
import { type Site, scenarioFor } from "../faults/etcd-site";
import { ETCD_LOCKSERVER, LOCKSERVERS, lockserverOf, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { eventually, kube } from "../support/cluster";
import { secret } from "../support/description";
import { Etcd, isReady, isRunning, watchMembers } from "../support/etcd";
import { createAttributesClass } from "../support/foreign-set";
import { reportOf } from "../support/gate";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { startWebhook } from "../support/webhook";

const UPDATE = { etcd: "update" };

/** Every member's pod has this part. */
async function expectPods(site: Site, part: (spec: any) => unknown, expected: unknown) {
  expect((await site.pods()).map(({ spec }) => part(spec))).toEqual(Array(site.subject.members).fill(expected));
}

scenarioFor(
  [lockserverOf(3), VITESS_LOCKSERVER],
  "members that all serve but are not Ready restart one at a time",
  async ({ site, stack }) => {
    const unready = { annotations: { [READINESS]: "fail" }, waitForReady: false };
    await stack.up(site.program(unready));
    await eventually(async () => expect((await site.pods()).filter(isRunning)).toHaveLength(3));
    const pods = await site.pods();
    await new Etcd(pods.map(({ status }) => `${status.podIP}:2379`)).put("key", "precious");
    expect((await site.pods()).filter(isReady)).toEqual([]);

    const names = pods.map(({ metadata }) => metadata.name);
    const watch = await watchMembers(names, site.namespace, isRunning);
    await stack.up(site.program({ ...unready, rolled: true }));
    await eventually(async () => expect((await site.pods()).filter(isRunning)).toHaveLength(3));
    expect(watch.stop().fewestReady).toBe(2);
    await expectPods(site, (spec) => JSON.stringify(spec).includes("ROLLED"), true);
    expect(await (await site.etcd()).get("key")).toBe("precious");
  },
);

describe("a key inside a structure", () => {
  const preference = { matchExpressions: [{ key: "disk", operator: "Exists" }] };
  const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] };
  const podAffinityTerm = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { app: "db" } } };
  const podAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm }] };
  const toleration = { key: "example.com/busy", operator: "Exists", effect: "NoExecute" };
  const LONG = {
    affinity: { nodeAffinity, podAffinity },
    tolerations: [{ ...toleration, tolerationSeconds: 60 }],
    extraEnv: [{ name: "GREETING", value: "hello" }],
  };
  const SHORT = { affinity: { nodeAffinity }, tolerations: [toleration], extraEnv: [{ name: "GREETING" }] };
  const settingsOf = ({ affinity, tolerations, containers }) => ({
    // An EtcdLockserver adds its own podAntiAffinity.
    affinity: { ...affinity, podAntiAffinity: undefined },
    tolerations: tolerations.filter(({ key }) => key === toleration.key),
    extraEnv: containers[0].env.filter(({ name }) => name === "GREETING"),
  });

  scenarioFor([ETCD_LOCKSERVER], "removing it, and nothing else, reaches the pod", async ({ site, stack }) => {
    const settings = { ...LONG };
    await stack.up(site.program(settings));
    for (const argument of Object.keys(SHORT)) {
      settings[argument] = SHORT[argument];
      await step(stack, site.program(settings), UPDATE, () => expectPods(site, settingsOf, settings));
    }
  });

  scenarioFor([VITESS_LOCKSERVER], "removing it reaches the pods", async ({ site, stack }) => {
    await stack.up(site.program(LONG));
    await step(stack, site.program(SHORT), UPDATE, () => expectPods(site, settingsOf, SHORT));
  });

  scenarioFor(LOCKSERVERS, "one that somebody has added is drift, and is removed", async ({ site, stack, subject }) => {
    await stack.up(site.program(SHORT));
    const { extraEnv: _inContainer, ...added } = LONG;
    const spec = subject === ETCD_LOCKSERVER ? { template: { spec: added } } : added;
    await kube.patch(subject.kind, "topo", { spec }, site.namespace);

    expect((await stack.refresh()).drift.etcd).toEqual(expect.arrayContaining(["affinity", "tolerations"]));
    await step(stack, site.program(SHORT), UPDATE, async () => {
      expect(JSON.stringify((await site.main()).spec)).not.toMatch(/tolerationSeconds|"podAffinity"/);
      await expectPods(site, settingsOf, SHORT);
    });
  });
});

scenarioFor(
  LOCKSERVERS,
  "volumeAttributesClassName changes in place, and never loses data",
  async ({ site, stack, subject }) => {
    const program = (volumeAttributesClassName?: string) =>
      site.program({ volumeRetention: "Delete", volume: { volumeAttributesClassName } });
    const setByHand = async (volumeAttributesClassName: string) => {
      for (const { metadata } of await site.claims())
        await kube.patch(
          "PersistentVolumeClaim",
          metadata.name,
          { spec: { volumeAttributesClassName } },
          site.namespace,
        );
    };
    const before = await site.start(stack, { volumeRetention: "Delete" });
    const expectClaims = async (name: string) => {
      await site.expectUntouched(before);
      const names = (await site.claims()).map(({ spec }) => spec.volumeAttributesClassName);
      expect(names).toEqual(Array(subject.members).fill(name));
    };

    const [bronze, silver, gold] = await Promise.all([1, 2, 3].map(() => createAttributesClass()));
    for (const name of [silver, gold]) {
      const { preview } = await step(stack, program(name), UPDATE, () => expectClaims(name));
      expect(await reportOf(preview)).toMatchObject({ losesData: false });
    }
    await setByHand(bronze);
    await step(stack, program(gold), UPDATE, () => expectClaims(gold), { refresh: true });

    // Kubernetes does not let a claim drop the name, so the claims keep it.
    await stack.up(program(), { mayFail: true });
    await expectClaims(gold);
  },
);

scenarioFor(LOCKSERVERS, "what admission changes is expected, with a warning", async ({ site, stack, subject }) => {
  const webhook = await startWebhook(["statefulsets", "etcdlockservers"]);
  const raised = { cpu: "250m", memory: "200Mi" };
  const container = subject === ETCD_LOCKSERVER ? "/spec/template/spec/containers/0" : "/spec";
  webhook.admit = ({ object }) =>
    object ? [{ op: "add", path: `${container}/resources`, value: { requests: raised } }] : undefined;
  const program = (labels = {}, size = "10Gi") =>
    site.program({
      size,
      metadata: { labels: { ...webhook.labels, ...labels } },
      resources: { requests: { cpu: "50m" } },
    });
  try {
    const expectRaised = () => expectPods(site, (spec) => spec.containers[0].resources.requests, raised);
    const { preview, up } = await step(stack, program(), { etcd: "create" }, expectRaised);
    expect(preview.warnings() + up.warnings()).toMatch(/admission/i);
    await site.fill();
    const before = await site.identity();

    await stack.refresh();
    await expectEmptyPlan(stack);
    await step(stack, program({ tier: "a" }), UPDATE, () => site.expectUntouched(before));
    await step(stack, program({ tier: "a" }, "20Gi"), UPDATE, () => site.expectUntouched(before));
  } finally {
    await webhook.stop();
  }
});

describe("a duration in auto-compaction-retention", () => {
  const BY_FLAG = { extraFlags: { "auto-compaction-retention": "1h" } };
  const variable = { name: "ETCD_AUTO_COMPACTION_RETENTION", value: "1h" };

  scenarioFor([ETCD_LOCKSERVER], "selects the periodic mode, by flag or by variable", async ({ site, stack }) => {
    const modeOf = ({ containers }) => containers[0].args.filter((flag) => flag.includes("auto-compaction-mode"));
    const expectMode = (mode: string) => () => expectPods(site, modeOf, [`--auto-compaction-mode=${mode}`]);
    await step(stack, site.program(BY_FLAG), { etcd: "create" }, expectMode("periodic"));
    const byCount = { extraFlags: { "auto-compaction-retention": 500 } };
    await step(stack, site.program(byCount), UPDATE, expectMode("revision"));
    await step(stack, site.program({ extraEnv: [variable] }), UPDATE, expectMode("periodic"));
  });

  scenarioFor([VITESS_LOCKSERVER], "is refused unless the mode is periodic", async ({ site, stack }) => {
    for (const settings of [{ extraEnv: [variable] }, BY_FLAG])
      expect(await failure(stack, "preview", site.program(settings))).toMatch("periodic");
    const extraEnv = [variable, { name: "ETCD_AUTO_COMPACTION_MODE", value: "periodic" }];
    expect((await stack.preview(site.program({ extraEnv }))).changes).toEqual({ etcd: "create" });
  });
});

scenarioFor(LOCKSERVERS, "a secret stays one when its flag loses its dashes", async ({ site, stack }) => {
  const program = (count: number) =>
    site.program({ extraFlags: { "--snapshot-count": secret(count) }, waitForReady: false });
  const seen: string[] = [];
  for (const count of [73519246, 73519247]) {
    const preview = await stack.preview(program(count), { refresh: true });
    const { output } = await stack.up(program(count));
    seen.push(preview.stdout, (await reportOf(preview)).text, output, stack.stateText());
    expect(JSON.stringify(await site.main())).toContain(String(count));
  }
  await stack.refresh();
  expect([...seen, stack.stateText()].filter((text) => text.includes("7351924"))).toEqual([]);
});

scenarioFor(LOCKSERVERS, "the flags that place the data and form the cluster are reserved", async ({ site, stack }) => {
  for (const flag of ["data-dir", "--initial-cluster", "name"])
    expect(await failure(stack, "preview", site.program({ extraFlags: { [flag]: "x" } }))).toMatch(
      new RegExp(`extraFlags.*${flag.replace("--", "")}.*Remove it`),
    );
  const extraEnv = [{ name: "ETCD_DATA_DIR", value: "x" }];
  expect(await failure(stack, "preview", site.program({ extraEnv }))).toMatch(/extraEnv.*Remove it/);
});

// What depends on real disks, zones and probes: snapshots, restores, growth, and a slow start.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ZONE_LABEL } from "../../dev/cluster/layout";
import { EXPANSION } from "../../dev/csi/orders";
import { fire, latest } from "../support/backups";
import { createNamespace, kube, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { isReady } from "../support/etcd";
import { run } from "../support/foreign-set";
import { failure } from "../support/lifecycle";
import { uidsOf } from "../support/lockserver";
import { cluster, command, commandsIn, createLoopClass, processWith, siteScenario, soon } from "../support/nodes";

const volumeClaimTemplate = { resources: { requests: { storage: "1Gi" } } };
const inZone = (zone: string) => ({
  volumeBindingMode: "Immediate",
  allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE_LABEL, values: [zone] }] }],
});

siteScenario(
  "a schedule fires, and its snapshot is restored beside its claim or not at all",
  { tls: {}, volumeRetention: "Delete", extraLabels: { team: "data" } },
  async (site) => {
    const { namespace, client, stack } = site;
    await client.put("key", "saved");
    await site.up({ backup: { schedule: "* * * * *", volumeClaimTemplate } });
    await soon(async () =>
      expect((await kube.get("CronJob", "topo-backup", namespace)).status.lastSuccessfulTime).toBeDefined(),
    );
    const [{ metadata, spec }] = await kube.list("Pod", namespace, "job-name");
    expect(metadata.labels).toMatchObject({ team: "data", "sidecar.istio.io/inject": "false" });
    expect(metadata.annotations).toMatchObject({ "linkerd.io/inject": "disabled" });
    await site.up({ backup: { schedule: "0 0 29 2 *", volumeClaimTemplate } });
    await soon(async () => expect((await kube.get("CronJob", "topo-backup", namespace)).status.active).toBeUndefined());
    await client.put("key", "later");

    const otherZone = spec.nodeName === "node-b" ? "zone-c" : "zone-b";
    const confined = site.program({ restoreFrom: latest, storageClassName: await createLoopClass(inZone(otherZone)) });
    expect(await failure(stack, "up", confined)).toMatch(/no node can mount both.*Nothing was deleted/);
    expect(await client.get("key")).toBe("later");

    const storageClassName = await createLoopClass({ volumeBindingMode: "Immediate" });
    expect((await site.up({ storageClassName })).changes).toEqual({ topo: "replace" });
    await site.useTls();
    expect(await client.get("key")).toBe("saved");
    await site.expectSettled();
    await soon(async () =>
      expect((await site.lockserver.claims()).map(({ metadata }) => metadata.name)).toEqual([
        "data-topo-0",
        "data-topo-1",
        "data-topo-2",
        "topo-backup",
      ]),
    );
    // A class that binds at once knows nothing of the pods, so it has put most members into one zone.
    const crowded = /would lose its quorum with the node node-\w, which has topo-/;
    expect((await stack.refresh()).warnings()).toMatch(crowded);
    expect(await site.findings()).toContainEqual(
      expect.objectContaining({ code: "etcd-not-spread", problem: expect.stringMatching(crowded) }),
    );
  },
);

const podSecurityContext = {
  runAsNonRoot: true,
  runAsUser: 4711,
  runAsGroup: 4711,
  fsGroup: 4711,
  seccompProfile: { type: "RuntimeDefault" },
};

siteScenario(
  "an upload lands where the members run, and as their user",
  { replicas: 1, volumeRetention: "Delete", nodeSelector: { [ZONE_LABEL]: "zone-c" }, podSecurityContext },
  async (site) => {
    const { namespace, client, stack } = site;
    const file = join(cluster.dir, `${unique("saved")}.db`);
    const upload = (claim: string, ...flags: string[]) =>
      command("upload", `${namespace}/${claim}`, "-i", file, "--name", "saved.db", ...flags);
    await client.put("key", "saved");
    expect(await command("snapshot", `${namespace}/topo`, "-o", file)).toMatchObject({ code: 0 });
    await client.put("key", "later");

    const overrides = JSON.stringify({ spec: { nodeSelector: { [ZONE_LABEL]: "zone-a" } } });
    expect(await upload("far", "--overrides", overrides)).toMatchObject({ code: 0 });
    const far = site.program({ restoreFrom: { claimName: "far", file: "saved.db" } });
    expect(await failure(stack, "up", far)).toMatch(
      /no node on which the members may run.*kube-storage upload.*Nothing was deleted/,
    );

    expect(await upload("near")).toMatchObject({ code: 0 });
    await site.up({ restoreFrom: { claimName: "near", file: "saved.db" } });
    expect([await client.get("key"), (await site.pod(0)).spec.nodeName]).toEqual(["saved", "node-c"]);
  },
);

siteScenario(
  "a member that is slow to open its database is not killed, and a save gives up meanwhile",
  { replicas: 1, tls: {}, backup: { schedule: "0 0 29 2 *", volumeClaimTemplate } },
  async (site) => {
    const { namespace } = site;
    // etcd waits for this lock where it would load a large database, with the port of its probes still closed.
    const database = openSync(join(site.volume(0), "data/member/snap/db"), "r");
    const locked = once(spawn("flock", ["3"], { stdio: ["ignore", "ignore", "ignore", database] }), "exit");
    process.kill(site.etcdProcess(0), "SIGKILL");
    try {
      expect(await locked).toEqual([0, null]);
      await soon(async () => expect(await site.inService()).toEqual([]));
      expect(await fire(site as any, 1, (job) => Object.assign(job, { backoffLimit: 0 }))).toBe("Failed");
      const path = `/api/v1/nodes/${(await site.pod(0)).spec.nodeName}/proxy/metrics/probes`;
      const failures = new RegExp(
        `^prober_probe_total.*namespace="${namespace}".*"Startup",result="failed"} (\\d+)`,
        "m",
      );
      // That many take longer than the liveness probe would allow.
      await soon(async () =>
        expect(Number(failures.exec(await text(await kube.open("GET", path)))?.[1])).toBeGreaterThan(55),
      );
    } finally {
      closeSync(database);
    }
    await site.expectSettled(1);
    expect((await site.lockserver.identity()).restarts).toEqual([1]);
  },
);

siteScenario(
  "defrag is refused on a volume without room for the copy, and works once that has grown",
  // The data and three preallocated log files have to fit, or etcd itself runs out of space.
  { replicas: 1, size: "440Mi", extraFlags: { "quota-backend-bytes": String(200 * 2 ** 20) } },
  async (site) => {
    for (let key = 0; key < 116; key++) await site.client.put(`large/${key}`, randomBytes(2 ** 19).toString("hex"));
    const defrag = () => command("defrag", `${site.namespace}/topo`);
    expect(await defrag()).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no room to defragment.*No member was defragmented. Grow the volumes/),
    });
    await site.up({ size: "1Gi" });
    expect(await defrag()).toMatchObject({ code: 0 });
  },
);

siteScenario(
  "a driver that refuses, stalls or grows only offline is told apart, and the advice works",
  async () => ({
    replicas: 1,
    storageClassName: await createLoopClass({ parameters: { sizeLimit: "5Gi", expansion: "offline" } }),
  }),
  async (site) => {
    const { namespace, stack, lockserver } = site;
    const claim = async () => (await lockserver.claims())[0];
    const order = (expansion: string | null) =>
      kube.patch(
        "PersistentVolumeClaim",
        "data-topo-0",
        { metadata: { annotations: { [EXPANSION]: expansion } } },
        namespace,
      );
    await site.client.put("key", "value");
    expect(await failure(stack, "up", site.program({ size: "6Gi" }))).toMatch(
      /code = OutOfRange.*ControllerResizeInfeasible/,
    );

    const refusal = await failure(stack, "up", site.program({ size: "2Gi" }));
    expect(refusal).toMatch(/code = FailedPrecondition.*only while no pod names its claim/s);
    expect(await site.findings()).toContainEqual(
      expect.objectContaining({ fix: expect.stringMatching("scale statefulset topo ") }),
    );
    const [[kubectl, ...args]] = commandsIn(refusal);
    await run(kubectl, ...args);
    await soon(async () =>
      expect((await claim()).status.conditions.map(({ type }) => type)).toContain("FileSystemResizePending"),
    );
    await site.up();
    await lockserver.expectSize("2Gi");
    expect(await site.client.get("key")).toBe("value");

    await order("stall");
    const stalled = site.up({ size: "3Gi" });
    await soon(async () => {
      const { allocatedResourceStatuses, conditions } = (await claim()).status;
      expect([allocatedResourceStatuses, conditions.map(({ type }) => type)]).toEqual([
        { storage: "ControllerResizeInProgress" },
        ["Resizing"],
      ]);
    });
    await order("online");
    await stalled;
    await lockserver.expectSize("3Gi");
  },
);

test.concurrent("a Helm release's file systems grow under its running pods, and its upgrade then succeeds", async () => {
  const namespace = await createNamespace("helm", { "pod-security.kubernetes.io/enforce": "restricted" });
  const labels = { app: "db" };
  const container = {
    name: "db",
    image: "busybox:1.37",
    command: ["sh", "-c", "hostname >> /data/starts; trap exit TERM; sleep 9999 & wait", `${namespace}-$(POD)`],
    env: [{ name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    volumeMounts: [{ name: "data", mountPath: "/data" }],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  };
  const claimSpec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "{{ .Values.size }}" } } };
  const spec = {
    replicas: 2,
    serviceName: "db",
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { securityContext: podSecurityContext, containers: [container] } },
    volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claimSpec }],
  };
  const chart = mkdtempSync(join(cluster.dir, "chart-"));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0\n");
  writeFileSync(
    join(chart, "templates/db.yaml"),
    JSON.stringify({ apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" }, spec }),
  );
  const upgrade = (size: string) =>
    run("helm", "upgrade", "--install", "db", chart, "-n", namespace, `--set=size=${size}`);
  const pods = () => kube.list("Pod", namespace);

  await upgrade("1Gi");
  await soon(async () => expect((await pods()).filter(isReady)).toHaveLength(2));
  const before = uidsOf(await pods());
  await expect(upgrade("2Gi")).rejects.toThrow(/forbidden|immutable/i);
  const stack = new Stack();
  await stack.up({
    db: { type: "StatefulSetVolumes", args: { statefulSet: { name: "db", namespace }, storage: { data: "2Gi" } } },
  });
  await upgrade("2Gi");
  for (const pod of ["db-0", "db-1"]) {
    const volume = `/proc/${processWith(`${namespace}-${pod}`)}/root/data`;
    const { blocks, bsize } = statfsSync(volume);
    expect(blocks * bsize).toBeGreaterThan(1.9 * 2 ** 30);
    expect(readFileSync(join(volume, "starts"), "utf8")).toBe(`${pod}\n`);
  }
  expect([uidsOf(await pods()), (await stack.preview(undefined, { refresh: true })).changes]).toEqual([before, {}]);
  await kube.delete("Namespace", namespace);
});

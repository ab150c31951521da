// `kube-storage drift` and `kube-storage preview`, as processes that run the real engine.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { root } from "../../dev/sandbox/root";
import { eventually, kube, scratchFile, unique } from "../support/cluster";
import { preloading, Stack } from "../support/engine";
import { testFromEngine } from "../support/engine-version";
import { Lockserver } from "../support/lockserver";
import { storageClass } from "../support/storage-class";

/** A certificate is renewed after two thirds of its two years, and is warned of after three quarters. */
const DUE_AFTER_MS = 515 * 24 * 3600_000;

const stack = new Stack();
const prefix = unique("drift");
const sites: Record<string, Lockserver> = {};
let before: Awaited<ReturnType<typeof kubeStorage>>;

function kubeStorage(args: string[], env = {}, ...flags: string[]) {
  const command = [
    join(root, "dist/cli/entry/main.js"),
    ...args,
    "--format=json",
    "--",
    "--cwd",
    stack.dir,
    "--stack=test",
    ...flags,
  ];
  return new Promise<{ code: unknown; report: any }>((resolve) => {
    execFile(process.execPath, command, { env: { ...stack.env, ...env } }, (error, stdout) =>
      resolve({ code: error?.code ?? 0, report: JSON.parse(stdout) }),
    );
  });
}

const byResource = (items: any[]) => Object.fromEntries(items.map((item) => [item.urn.split("::").at(-1), item]));

beforeAll(async () => {
  const settings = {
    untouched: {},
    homeless: {},
    unscheduled: {
      backup: {
        schedule: "0 3 1 1 *",
        volumeClaimTemplate: { storageClassName: "", resources: { requests: { storage: "20Gi" } } },
      },
    },
    due: { tls: {} },
  };
  const program = {};
  for (const [name, own] of Object.entries(settings)) {
    sites[name] = await Lockserver.prepare({ storageClassName: "", replicas: 1, waitForReady: false, ...own });
    program[name] = sites[name].declare();
  }
  for (const name of ["patched", "unmarked", "vanished"])
    program[name] = storageClass({ metadata: { name: `${prefix}-${name}` } });

  const clock = `require(${JSON.stringify(join(root, "dist/util/clock.js"))}).systemClock`;
  const setBack = scratchFile(`${clock}.now = () => Date.now() - ${DUE_AFTER_MS};`);
  const longAgo = { NODE_OPTIONS: preloading(setBack) };
  await stack.up(program, { env: longAgo });
  before = await kubeStorage(["drift"], longAgo);

  await kube.delete("Namespace", sites.homeless.namespace);
  await kube.request("DELETE", `/apis/batch/v1/namespaces/${sites.unscheduled.namespace}/cronjobs/topo-backup`);
  await kube.patch("StorageClass", `${prefix}-patched`, { allowVolumeExpansion: true });
  await kube.patch("StorageClass", `${prefix}-unmarked`, { metadata: { annotations: null } });
  await kube.delete("StorageClass", `${prefix}-vanished`);
  await eventually(async () => expect(await kube.find("Namespace", sites.homeless.namespace)).toBeUndefined());
});

afterAll(async () => {
  for (const name of ["untouched", "unscheduled", "due"]) await sites[name].remove();
  for (const name of ["patched", "unmarked"]) await kube.delete("StorageClass", `${prefix}-${name}`);
});

const DRIFT = {
  homeless: { notes: [expect.stringContaining("lost all of its volumes")] },
  unscheduled: { notes: [expect.stringContaining("CronJob")] },
  due: { notes: [expect.stringContaining("due for renewal")] },
  patched: { fields: [{ path: "allowVolumeExpansion", before: false, after: true }] },
  unmarked: { notes: [expect.stringContaining("mark")] },
  vanished: { deleted: true },
};

function expectAllDrift({ drift }: any) {
  expect(byResource(drift)).toMatchObject(DRIFT);
  expect(drift).toHaveLength(Object.keys(DRIFT).length);
}

test("drift passes a stack that nobody has touched", () => {
  expect(before).toMatchObject({ code: 0, report: { refreshOnly: true, drift: [], errors: [] } });
});

test("drift exits with 3 and gives each cause, and leaves the state as it was", async () => {
  const state = stack.stateText();
  const { code, report } = await kubeStorage(["drift"]);
  expectAllDrift(report);
  expect([code, stack.stateText()]).toEqual([3, state]);
});

test("drift of one resource is still drift", async () => {
  const { code, report } = await kubeStorage(["drift"], {}, "--target", stack.state("patched").urn);
  expect([code, report.drift]).toMatchObject([3, [DRIFT.patched]]);
});

testFromEngine("3.160.0", "drift is the same when the refresh runs the program", async () => {
  const { code, report } = await kubeStorage(["drift"], {}, "--run-program");
  expectAllDrift(report);
  expect(code).toBe(3);
});

test("preview shows the same drift, and stops at the data that is lost", async () => {
  const { code, report } = await kubeStorage(["preview"], { PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true" });
  expectAllDrift(report);
  expect([code, byResource(report.resources).homeless.dataLossKind]).toEqual([3, "lost"]);
});

test("drift goes on failing after a refresh has written the trouble into state", async () => {
  await stack.refresh();
  const { code, report } = await kubeStorage(["drift"]);
  const { patched: _accepted, vanished: _forgotten, ...lasting } = DRIFT;
  expect(byResource(report.drift)).toMatchObject(lasting);
  expect(code).toBe(3);
});

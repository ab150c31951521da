import { FaultProxy, statusAnswer } from "../../dev/proxy";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { buildReport } from "../../provider/cli/report/build";
import { parsePreview } from "../../provider/cli/report/preview";
import { createNamespace, createUser, kube, sandbox, scratchFile, unique } from "../support/cluster";
import type { Result } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { EARLIER_PREVIEW, type Role, rulesOf, without } from "../support/roles";
import { createClass, PROVISIONER, storageClass } from "../support/storage-class";

const CLAIM = "PersistentVolumeClaim";
const VOLUME = "PersistentVolume";
let proxy: FaultProxy;
let namespace: string;
let name: string;
let stack: Driver;

beforeAll(async () => {
  proxy = await FaultProxy.start(sandbox);
  namespace = await createNamespace();
});
afterAll(() => proxy.stop());
beforeEach(() => {
  proxy.reset();
  name = unique("class");
  stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
});

const plain = (args: any = {}, options?: any) => ({ fast: storageClass({ metadata: { name }, ...args }, options) });
const applying = (args: any = {}, options?: any) => plain({ applyToExistingVolumes: true, ...args }, options);
const lossIn = ({ stdout }: Result) => buildReport(parsePreview(stdout), { failures: [] }).resources[0].dataLossKind;
const volumeLists = () => proxy.requests.filter(({ path }) => path.endsWith("/persistentvolumes"));
const isVolumePatch = ({ isWrite, path }: any) => isWrite && path.includes("/persistentvolumes/");
const patchedVolumes = () => proxy.requests.filter((request) => isVolumePatch(request) && request.status === 200);
const volumeOf = (id: string) => kube.get(VOLUME, `${name}-${id}`);
const deleteClaim = (id: string) => kube.delete(CLAIM, `${name}-${id}`, namespace);
const setPolicy = (id: string, persistentVolumeReclaimPolicy: string) =>
  kube.patch(VOLUME, `${name}-${id}`, { spec: { persistentVolumeReclaimPolicy } });

async function envWith(...roles: (Role | string)[]) {
  const { token } = await createUser(roles.flatMap(rulesOf));
  return { KUBECONFIG: scratchFile(kubeconfigFor({ server: proxy.server, ca: sandbox.ca }, { token })) };
}

function createClaim(id: string, metadata = {}) {
  const spec = { storageClassName: name, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const volumeName = `${name}-${id}`;
  return kube.create(CLAIM, { metadata: { name: volumeName, namespace, ...metadata }, spec: { ...spec, volumeName } });
}

/** A volume with its claim, as a provisioner leaves them. */
async function provision(id: string, policy: string, { by = PROVISIONER, claim = {} } = {}) {
  const { metadata } = await createClaim(id, claim);
  await kube.create(VOLUME, {
    metadata: { name: metadata.name, annotations: by ? { "pv.kubernetes.io/provisioned-by": by } : {} },
    spec: {
      storageClassName: name,
      persistentVolumeReclaimPolicy: policy,
      accessModes: ["ReadWriteOnce"],
      capacity: { storage: "1Gi" },
      csi: { driver: "disk.example.com", volumeHandle: metadata.name },
      claimRef: { name: metadata.name, namespace, uid: metadata.uid },
    },
  });
}

/** Each volume's policy, followed by its mount options. */
const volumesAre = (expected: Record<string, string>) => async () => {
  const found = {};
  for (const id of Object.keys(expected)) {
    const { spec } = await volumeOf(id);
    found[id] = [spec.persistentVolumeReclaimPolicy, ...(spec.mountOptions ?? [])].join(" ");
  }
  expect(found).toEqual(expected);
};

describe("applyToExistingVolumes", () => {
  test("a disk that an etcd holds on Retain stays so, and the class sets the policy that it gets back", async () => {
    const mark = "pulumi-kube-storage/reclaim-policy";
    const ownPolicy = async () => (await volumeOf("held")).metadata.annotations[mark];
    await provision("held", "Retain");
    await kube.patch(VOLUME, `${name}-held`, { metadata: { annotations: { [mark]: "Delete" } } });

    const { preview } = await step(stack, applying(), { fast: "create" }, volumesAre({ held: "Retain" }));
    expect([preview.warnings(), patchedVolumes(), await ownPolicy()]).toEqual(["", [], "Delete"]);
    await step(stack, applying({ reclaimPolicy: "Retain" }), { fast: "replace" }, volumesAre({ held: "Retain" }));
    expect(await ownPolicy()).toBe("Retain");
    await step(stack, applying(), { fast: "replace" }, volumesAre({ held: "Retain" }));
    expect(await ownPolicy()).toBe("Retain");
  });

  test("a refresh that may not list the volumes does not pass for one without drift", async () => {
    await stack.up(applying());
    const { stdout } = await stack.preview(applying(), { refresh: true, env: await envWith(EARLIER_PREVIEW) });
    expect(buildReport(parsePreview(stdout), { failures: [] }).drift).toEqual([]);
    const env = await envWith(without("preview", "list persistentvolumes"));
    expect(await failure(stack, "preview", applying(), { refresh: true, env })).toMatch(
      '"list" on "persistentvolumes"',
    );
  });

  test("only the volumes that the class has provisioned follow it, under the example roles", async () => {
    await Promise.all([
      provision("a", "Delete"),
      provision("b", "Delete"),
      provision("static", "Delete", { by: "" }),
      provision("other", "Delete", { by: "example.com/other" }),
    ]);
    await stack.up(plain());
    await stack.up(plain({ allowVolumeExpansion: true }), { refresh: true });
    expect(proxy.requests.filter(({ path }) => path.includes("persistentvolume"))).toEqual([]);

    const program = applying({ reclaimPolicy: "Retain", mountOptions: ["noatime"] });
    const narrow = { env: await envWith("classes") };
    for (const command of ["preview", "up"] as const)
      expect(await failure(stack, command, program, narrow)).toMatch('"get" and "patch" on "persistentvolumes"');
    expect((await kube.get("StorageClass", name)).reclaimPolicy).toBe("Delete");

    const env = await envWith("classes", "patch-volumes");
    const after = volumesAre({ a: "Retain noatime", b: "Retain noatime", static: "Delete", other: "Delete" });
    const { preview } = await step(stack, program, { fast: "replace" }, after, { env });
    expect(preview.warnings()).toMatch(/changes 2 existing volumes .* from Delete to Retain/);
    expect(preview.warnings()).not.toMatch("keep the old");
    expect(lossIn(preview)).toBeUndefined();
    const back = await step(stack, applying(), { fast: "replace" }, volumesAre({ a: "Delete", b: "Delete" }), { env });
    expect(lossIn(back.preview)).toBe("consent");
  });

  test("Delete never reaches a volume whose claim is gone, is going, or is an etcd's", async () => {
    const held = { claim: { finalizers: ["example.com/hold"] } };
    await Promise.all([
      ...["a", "released"].map((id) => provision(id, "Retain")),
      ...["leaving", "z-late"].map((id) => provision(id, "Retain", held)),
      provision("etcd", "Retain", { claim: { annotations: { "pulumi-kube-storage/token": "1" } } }),
    ]);
    await Promise.all([deleteClaim("released"), deleteClaim("leaving")]);
    await kube.patchStatus(VOLUME, await volumeOf("released"), { phase: "Released" });
    await stack.up(plain());
    // This claim is deleted after the last list, which leaves no trace on its volume.
    proxy.intercept = async (request) => void (isVolumePatch(request) && (await deleteClaim("z-late")));
    const after = volumesAre({
      a: "Delete",
      released: "Retain",
      leaving: "Retain",
      "z-late": "Retain",
      etcd: "Retain",
    });
    const { preview } = await step(stack, applying(), { fast: "update" }, after);
    expect(preview.warnings()).toMatch(/changes 2 existing volumes .* from Retain to Delete/);
    expect(lossIn(preview)).toBe("consent");
  });

  test("drift to Retain is mended only by an update whose report counts data loss", async () => {
    await Promise.all([provision("a", "Retain"), createClass(kube, name)]);
    const adoption = await step(stack, applying({ adopt: true }), { fast: "create" }, volumesAre({ a: "Delete" }));
    expect(lossIn(adoption.preview)).toBe("consent");

    await kube.patch(VOLUME, `${name}-a`, { spec: { mountOptions: ["ro"] } });
    const remount = await step(stack, applying(), { fast: "update" }, volumesAre({ a: "Delete" }), { refresh: true });
    expect(lossIn(remount.preview)).toBeUndefined();

    await setPolicy("a", "Retain");
    const edited = applying({ mountOptions: ["noatime"] });
    for (const command of ["preview", "up"] as const)
      expect(await failure(stack, command, edited)).toMatch(/cannot change 1 existing volume.*up --refresh/);
    await volumesAre({ a: "Retain" })();
    const mend = await step(stack, edited, { fast: "update" }, volumesAre({ a: "Delete noatime" }), { refresh: true });
    expect(lossIn(mend.preview)).toBe("consent");
  });

  test("a live Delete that ignoreChanges lets stand does not reach the volumes", async () => {
    await Promise.all([provision("a", "Retain"), createClass(kube, name)]);
    const program = applying({ adopt: true, reclaimPolicy: "Retain" }, { ignoreChanges: ["reclaimPolicy"] });
    expect(lossIn(await stack.preview(program))).toBeUndefined();
    await stack.up(program);
    await volumesAre({ a: "Retain" })();
  });

  test("a killed update is finished by the next, and the lists do not grow with the volumes", async () => {
    const ids = Array.from({ length: 12 }, (_, i) => `v${i}`);
    await Promise.all(ids.map((id) => provision(id, "Retain")));
    await stack.up(applying({ reclaimPolicy: "Retain" }));
    const program = applying({ reclaimPolicy: "Retain", mountOptions: ["noatime"] });
    proxy.reset();
    await stack.preview(program);
    expect(volumeLists().map(({ query }) => query.get("limit"))).toEqual(["500"]);
    const reviews = proxy.requests.filter(({ path }) => path.endsWith("/selfsubjectaccessreviews"));
    expect([reviews.length, proxy.requests.length - reviews.length]).toEqual([4, 4]);

    const killed = new Promise<never>((_, kill) => {
      proxy.intercept = (request) => {
        if (!isVolumePatch(request) || patchedVolumes().length < 2) return "forward";
        kill(new Error("The provider was killed."));
        return statusAnswer(400, "BadRequest");
      };
    });
    expect((await stack.up(program, { killed, mayFail: true })).errors()).toMatch("killed");
    proxy.reset();
    await stack.up(program);
    expect(volumeLists()).toHaveLength(3);
    expect(patchedVolumes()).toHaveLength(10);
    await volumesAre(Object.fromEntries(ids.map((id) => [id, "Retain noatime"])))();
    await expectEmptyPlan(stack);
  });

  test("a volume that somebody changes back fails the read-back", async () => {
    await Promise.all([provision("a", "Delete"), provision("b", "Delete")]);
    proxy.intercept = async (request) =>
      void (isVolumePatch(request) && request.path.endsWith("-b") && (await setPolicy("a", "Delete")));
    const program = applying({ reclaimPolicy: "Retain" });
    expect(await failure(stack, "up", program)).toMatch("1 existing volume has Delete and not the class's Retain");
    await step(stack, program, { fast: "update" }, volumesAre({ a: "Retain", b: "Retain" }));
  });
});

describe("retiring a class", () => {
  test("a delete names the claims that are left, and a replace does not", async () => {
    await createClaim("a");
    await stack.up(plain());
    expect((await stack.up(plain({ reclaimPolicy: "Retain" }))).warnings()).not.toMatch("still name");
    expect((await stack.destroy()).warnings()).toMatch(`1 claim still names it (${namespace}/${name}-a)`);
    expect(await kube.find("StorageClass", name)).toBeUndefined();
  });

  test("refuseDeleteInUse stops a delete and a rename, until the claims are being deleted", async () => {
    await createClaim("a", { finalizers: ["example.com/hold"] });
    await stack.up(plain({ refuseDeleteInUse: true }));
    await stack.up(plain({ refuseDeleteInUse: true, reclaimPolicy: "Retain" }));
    const renamed = plain({ refuseDeleteInUse: true, metadata: { name: `${name}-new` } });
    expect(await failure(stack, "preview", renamed)).toMatch(/cannot be renamed.*1 claim still names it/);
    expect(await failure(stack, "up", renamed)).toMatch("cannot be renamed");
    expect(await kube.find("StorageClass", `${name}-new`)).toBeUndefined();
    const env = await envWith("classes");
    expect(await failure(stack, "up", {}, { env })).toMatch(/cannot be deleted.*1 claim still names it/);

    await deleteClaim("a");
    const narrow = { env: await envWith(without("classes", "list persistentvolumeclaims")) };
    expect(await failure(stack, "up", {}, narrow)).toMatch('"list" on "persistentvolumeclaims"');
    expect(await kube.find("StorageClass", name)).toBeDefined();
    expect((await stack.destroy({ env })).warnings()).toBe("");
    expect(await kube.find("StorageClass", name)).toBeUndefined();
  });
});

import { FaultProxy } from "../../dev/proxy";
import { kube, sandbox, unique } from "../support/cluster";
import { secret } from "../support/description";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { createClass, expectLive, storageClass, uidOf } from "../support/storage-class";
import { startWebhook } from "../support/webhook";

let webhook: Awaited<ReturnType<typeof startWebhook>>;
let proxy: FaultProxy;
let name: string;
let stack: Driver;
const program = (args: any = {}, options?: any) => ({
  sc: storageClass({ ...args, metadata: { name, labels: webhook.labels, ...args.metadata } }, options),
});
const live = () => kube.get("StorageClass", name);

beforeAll(async () => {
  [webhook, proxy] = await Promise.all([startWebhook(), FaultProxy.start(sandbox)]);
});
afterAll(() => Promise.all([webhook.stop(), proxy.stop()]));
beforeEach(() => {
  name = unique("class");
  stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
  webhook.admit = () => undefined;
  proxy.reset();
});

describe("reading back", () => {
  const forcing = (path: string, value: unknown) => (request) =>
    request.object ? [{ op: "add", path, value }] : undefined;

  test("a create that a webhook changed fails, names the field, and can be destroyed", async () => {
    webhook.admit = forcing("/reclaimPolicy", "Retain");
    expect(await failure(stack, "up", program())).toMatch(/webhook or a controller changed it: reclaimPolicy/);
    await stack.destroy();
    expect(await uidOf(kube, name)).toBeUndefined();
  });

  test("declaring the value that a webhook enforces settles a failed create", async () => {
    webhook.admit = forcing("/reclaimPolicy", "Retain");
    await failure(stack, "up", program());
    await stack.up(program({ reclaimPolicy: "Retain" }));
    await expectEmptyPlan(stack);
  });

  test("an update that a webhook undid fails each time, and goes through once the webhook relents", async () => {
    await stack.up(program());
    webhook.admit = forcing("/allowVolumeExpansion", false);
    const expanded = program({ allowVolumeExpansion: true });
    expect(await failure(stack, "up", expanded)).toMatch("allowVolumeExpansion");
    expect(await failure(stack, "up", expanded)).toMatch("allowVolumeExpansion");

    webhook.admit = () => undefined;
    await step(stack, expanded, { sc: "update" }, async () => expect((await live()).allowVolumeExpansion).toBe(true));
  });

  test("an update that a controller undid fails and names the field", async () => {
    await stack.up(program());
    proxy.reset();
    proxy.intercept = async ({ method }) => {
      if (method === "GET" && proxy.writes.length > 0) await kube.patch("StorageClass", name, { mountOptions: null });
      return "forward";
    };
    expect(await failure(stack, "up", program({ mountOptions: ["noatime"] }))).toMatch(/changed it: mountOptions/);
  });

  test("a label that a webhook adds is no failure and no drift", async () => {
    webhook.admit = forcing("/metadata/labels/injected", "yes");
    await step(stack, program(), { sc: "create" }, async () =>
      expect((await live()).metadata?.labels?.injected).toBe("yes"),
    );
  });
});

describe("replacing", () => {
  const changed = () => program({ parameters: { type: "gp3" } });

  test("a replacement that admission refuses fails before the delete, at preview and in up", async () => {
    await stack.up(program());
    const before = await live();
    webhook.admit = ({ object }) => (object?.parameters ? "parameters need approval" : undefined);
    for (const command of ["preview", "up"] as const) {
      expect(await failure(stack, command, changed())).toMatch(/need approval.*untouched/);
    }
    expect(await live()).toEqual(before);
  });

  test("the original is put back when the create fails after a good dry run", async () => {
    await stack.up(program());
    await kube.patch("StorageClass", name, { metadata: { annotations: { owner: "infra" } } });
    webhook.admit = ({ object, dryRun }) => (object?.parameters && !dryRun ? "changed my mind" : undefined);

    expect(await failure(stack, "up", changed())).toMatch(/changed my mind.*put back/);
    await expectLive(kube, name, { metadata: { labels: webhook.labels, annotations: { owner: "infra" } } });

    webhook.admit = () => undefined;
    await step(stack, changed(), { sc: "replace" }, async () =>
      expect((await live()).parameters).toEqual({ type: "gp3" }),
    );
  });

  test("others' labels and annotations are carried over, and those that the program dropped are not", async () => {
    await stack.up(program({ metadata: { labels: { dropped: "yes" } } }));
    const theirs = { labels: { team: "infra" }, annotations: { owner: "infra" } };
    await kube.patch("StorageClass", name, { metadata: theirs });
    const args = { reclaimPolicy: "Retain" };
    await step(stack, program({ ...args, metadata: { labels: {} } }), { sc: "replace" }, () =>
      expectLive(kube, name, { ...args, metadata: theirs }),
    );
    const created = proxy.writes
      .filter(({ method }) => method === "POST")
      .map(({ body }) => JSON.parse(body).metadata.name);
    for (const other of created.filter((made) => made !== name)) expect(await uidOf(kube, other)).toBeUndefined();
  });

  test("with retainOnDelete it is refused at preview", async () => {
    await stack.up(program({}, { retainOnDelete: true }));
    const errors = await failure(stack, "preview", program({ reclaimPolicy: "Retain" }, { retainOnDelete: true }));
    expect(errors).toMatch(/retainOnDelete.*reclaimPolicy/);
  });

  test("a finalizer, which would leave no usable class, is refused at preview", async () => {
    await stack.up(program());
    await kube.patch("StorageClass", name, { metadata: { finalizers: ["example.com/hold"] } });
    expect(await failure(stack, "preview", changed())).toMatch("example.com/hold");
  });

  test("an update never turns into a replace that was not planned", async () => {
    await stack.up(program());
    const { metadata } = await live();
    await kube.delete("StorageClass", name);
    const edited = await createClass(kube, name, {
      metadata: { annotations: metadata?.annotations },
      reclaimPolicy: "Retain",
    });
    const expanded = program({ allowVolumeExpansion: true });

    expect(await failure(stack, "up", expanded)).toMatch(/reclaimPolicy.*--refresh/);
    expect(await live()).toEqual(edited);

    const deletes = async () => expect((await live()).reclaimPolicy).toBe("Delete");
    await step(stack, expanded, { sc: "replace" }, deletes, { refresh: true });
  });
});

describe("requests", () => {
  test("a preview with no changes makes none, and one with changes writes nothing", async () => {
    await stack.up(program());
    proxy.reset();
    await stack.preview();
    expect(proxy.requests).toEqual([]);
    await stack.preview(program({ allowVolumeExpansion: true }));
    await stack.preview(program({ reclaimPolicy: "Retain" }));
    await stack.preview({});
    expect(proxy.writes).toEqual([]);
  });

  test.each([
    ["a gateway's page", "<h1>Not Found</h1>"],
    ["a gateway's JSON", { message: "no route" }],
    ["a status about something else", { kind: "Status", reason: "NotFound", code: 404 }],
  ])("a 404 that is %s does not mean that the class is gone", async (_what, body) => {
    await stack.up(program());
    proxy.intercept = () => ({ status: 404, body });
    expect((await stack.refresh({ mayFail: true })).errors()).toMatch("404");
    expect((await stack.destroy({ mayFail: true })).errors()).toMatch("404");
    expect(stack.state("sc")).toBeDefined();
  });
});

test("an ignored field keeps its live value through an update and a replace", async () => {
  const options = { ignoreChanges: ["mountOptions"] };
  await stack.up(program({ mountOptions: ["first"] }, options));
  await kube.patch("StorageClass", name, { mountOptions: ["by-hand"] });
  const kept = async () => expect((await live()).mountOptions).toEqual(["by-hand"]);
  await step(stack, program({ mountOptions: ["second"], allowVolumeExpansion: true }, options), { sc: "update" }, kept);
  await step(stack, program({ mountOptions: ["third"], reclaimPolicy: "Retain" }, options), { sc: "replace" }, kept);
});

test("a free-form value is hidden in the server's refusal", async () => {
  webhook.admit = ({ object }) => `${object.parameters.password} is too weak`;
  const errors = await failure(stack, "preview", program({ parameters: { password: "hunter2" } }));
  expect(errors).toMatch("is too weak");
  expect(errors).not.toMatch("hunter2");
});

test("a secret in a field that messages do print is hidden in refusals, warnings and a failed read-back", async () => {
  const hidden = (text: string, args = {}) => program({ provisioner: secret(`example.com/${text}`), ...args });
  await createClass(kube, name);
  const refused = await failure(stack, "preview", hidden("hunter1", { adopt: true }));
  await kube.delete("StorageClass", name);
  await stack.up(hidden("hunter1"));
  const warned = (await stack.preview(program())).warnings();
  webhook.admit = ({ object }) =>
    object ? [{ op: "add", path: "/provisioner", value: "example.com/other" }] : undefined;
  const undone = await failure(stack, "up", hidden("hunter2"));

  for (const text of [refused, warned, undone]) expect(text).toMatch(/provisioner \(.*\[hidden\]/);
  expect(refused + warned + undone).not.toMatch("hunter");
});

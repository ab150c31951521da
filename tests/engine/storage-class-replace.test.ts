import { kube, unique } from "../support/cluster";
import { type Program, ref } from "../support/description";
import { type EngineResult, Stack } from "../support/engine";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { expectLive, storageClass } from "../support/storage-class";
import { startWebhook } from "../support/webhook";

// Every case is a class in one stack, so that they share the Pulumi commands.
const prefix = unique("replace");
const live = (id: string) => `${prefix}-${id}`;
const named = (id: string, args: any = {}, options?: any) =>
  storageClass({ ...args, metadata: { name: live(id), ...args.metadata } }, options);
const userOf = (resource: string) => ({ type: "Dependent", args: { className: ref(resource) } });
const retain = { reclaimPolicy: "Retain" };
const expand = { allowVolumeExpansion: true };

const stack = new Stack();
let webhook: Awaited<ReturnType<typeof startWebhook>>;

function program(edited: boolean): Program {
  const edit = (args: object) => (edited ? args : {});
  return {
    swapped: named("swapped", edit(retain)),
    swappedUser: userOf("swapped"),
    deleteFirst: named("delete-first", edit(retain), { deleteBeforeReplace: true }),
    deleteFirstUser: userOf("deleteFirst"),
    key: { type: "Dependent", args: { value: "same", rotation: edited }, options: { deleteBeforeReplace: true } },
    probed: named("probed", { parameters: { key: ref("key", "value") } }),
    probedUser: userOf("probed"),
    forced: named("forced"),
    forcedEdited: named("forced-edited", edit(retain)),
    forcedUser: userOf("forced"),
    [edited ? "newName" : "oldName"]: named("renamed", { adopt: true }),
    [edited ? "newAlias" : "oldAlias"]: named("aliased", {}, edit({ aliases: [{ name: "oldAlias" }] })),
    group: { type: "Component" },
    moved: named(
      "moved",
      edit(expand),
      edit({
        parent: "group",
        aliases: [`urn:pulumi:test::${stack.project}::pulumi-nodejs:dynamic/kube-storage:StorageClass::moved`],
      }),
    ),
    ignoring: named("ignoring", edit({ ...retain, ...expand }), { ignoreChanges: ["reclaimPolicy"] }),
    ignoringAll: named("ignoring-all", edit({ ...retain, ...expand }), { ignoreChanges: ["*"] }),
    ignoringSwap: named("ignoring-swap", edit({ ...retain, ...expand }), { ignoreChanges: ["allowVolumeExpansion"] }),
    renewed: named("renewed", edit(expand), { replaceOnChanges: ["allowVolumeExpansion"] }),
    renewedOnAny: named("renewed-on-any", {}, { replaceOnChanges: ["*"] }),
    timed: named("timed", {}, { customTimeouts: { delete: "1s" } }),
    guarded: named("guarded", { metadata: { labels: webhook.labels } }),
    locked: named("locked", edit(expand), { protect: true }),
    ...(!edited && { dropped: named("dropped"), kept: named("kept", {}, { retainOnDelete: true }) }),
  };
}

async function uids() {
  const classes = (await kube.list("StorageClass")).map(({ metadata }: any) => metadata);
  return Object.fromEntries(
    classes.filter(({ name }) => name.startsWith(prefix)).map(({ name, uid }) => [name.slice(prefix.length + 1), uid]),
  );
}

let before: Record<string, string>;
let after: Record<string, string>;
let preview: EngineResult;
let up: EngineResult;

beforeAll(async () => {
  webhook = await startWebhook();
  await stack.up(program(false));
  before = await uids();
  preview = await stack.preview(program(true), { replace: ["forced", "forcedEdited"] });
  up = await stack.up(program(true), { replace: ["forced", "forcedEdited"] });
  after = await uids();
});
afterAll(() => webhook.stop());

async function expectClass(id: string, identity: "same" | "new", args?: any) {
  await expectLive(kube, live(id), args);
  expect(after[id] === before[id] ? "same" : "new").toBe(identity);
}

test("the update does what the preview planned, touches no dependent, and leaves nothing to do", async () => {
  expect(preview.changes).toEqual({
    swapped: "replace",
    deleteFirst: "replace",
    key: "replace",
    forced: "replace",
    forcedEdited: "replace",
    newName: "create",
    oldName: "delete",
    moved: "update",
    ignoring: "update",
    ignoringSwap: "replace",
    renewed: "replace",
    locked: "update",
    dropped: "delete",
    kept: "delete",
  });
  expect(up.changes).toEqual(preview.changes);
  await expectEmptyPlan(stack);
});

test("a replace under a fixed name leaves the class with its new settings", () =>
  expectClass("swapped", "new", retain));

test("deleteBeforeReplace is turned off, so it deletes no dependent", async () => {
  await expectClass("delete-first", "new", retain);
  expect(
    up.events.filter(
      (event) => event.resourcePreEvent?.metadata.urn.endsWith("User") && event.resourcePreEvent.metadata.op !== "same",
    ),
  ).toEqual([]);
});

test("another resource's delete-first replace does not take the class with it", () =>
  expectClass("probed", "same", { parameters: { key: "same" } }));

test("under --replace, the old resource's delete spares the class", async () => {
  await expectClass("forced", "same");
  await expectClass("forced-edited", "new", retain);
});

test("a renamed resource adopts its class, and the old resource's delete spares it", () =>
  expectClass("renamed", "same"));

test("aliases carry a class to a new name or parent", async () => {
  await expectClass("aliased", "same");
  await expectClass("moved", "same", expand);
});

test("ignoreChanges holds in an update and in a replace", async () => {
  await expectClass("ignoring", "same", expand);
  await expectClass("ignoring-all", "same");
  await expectClass("ignoring-swap", "new", retain);
});

test("replaceOnChanges makes a new object for a mutable field, and only when something changes", async () => {
  await expectClass("renewed", "new", expand);
  await expectClass("renewed-on-any", "same");
});

test("retainOnDelete keeps a class that leaves the program", async () => {
  await expectClass("kept", "same");
  expect(after.dropped).toBeUndefined();
});

test("a replacement that admission refuses fails before the delete", async () => {
  webhook.admit = ({ object }) => (object?.parameters ? "parameters need approval" : undefined);
  const guarded = named("guarded", { parameters: { type: "gp3" }, metadata: { labels: webhook.labels } });
  expect(await failure(stack, "up", { ...program(true), guarded })).toMatch(/need approval.*untouched/);
  expect(await uids()).toEqual(after);
});

test("protect refuses a replace", async () => {
  const locked = named("locked", retain, { protect: true });
  expect(await failure(stack, "up", { ...program(true), locked })).toMatch(/protect/);
  expect(await uids()).toEqual(after);
});

test("customTimeouts bounds the wait for a delete; every unprotected class is still ours to destroy", async () => {
  await kube.patch("StorageClass", live("timed"), { metadata: { finalizers: ["example.com/hold"] } });
  const result = await stack.destroy({ flags: ["--exclude-protected", "--continue-on-error"], mayFail: true });
  expect(result.errors("timed")).toMatch("example.com/hold");
  expect(Object.keys(await uids()).sort()).toEqual(["kept", "locked", "timed"]);
});

import { normalise } from "../../provider/core/normalise";
import { definitionOf } from "../../provider/resources";
import { ModelLockserver, programOf } from "../model/lockserver";

const image = (tag: string) => `mirror.example.com/etcd${tag}`;
const running = (tag: string) => ModelLockserver.create({ image: image(tag) });
const refusalOf = async (topo: ModelLockserver, settings: object) => (await topo.preview(settings)).errors();

describe("an upgrade to 3.7", () => {
  const latest = { image: image(":v3.7.1") };

  test("goes ahead for an etcd that has only run 3.6", async () => {
    expect(await refusalOf(await running(":v3.6.14"), latest)).toBe("");
  });

  test("is refused after 3.5, until the members have left its log entries behind", async () => {
    const topo = await running(":v3.5.33");
    await topo.stack.up(programOf({ image: image(":v3.6.14") }));
    expect(await refusalOf(topo, latest)).toMatch(/3\.5 wrote.*"snapshot-count"\] = "1"/);
    expect(await refusalOf(topo, { ...latest, extraFlags: { "snapshot-count": 1 } })).toMatch("3.5 wrote");
    await topo.stack.up(programOf({ image: image(":v3.6.14"), extraFlags: { "snapshot-count": 1 } }));
    expect(await refusalOf(topo, latest)).toBe("");
  });
});

describe("an image without a version in its tag", () => {
  const versioned = { image: image(":v3.6.14") };

  test("is upgraded from the version that etcd reports", async () => {
    const topo = await running(":stable");
    topo.cluster.node.untaggedVersion = "3.4.16";
    expect(await refusalOf(topo, versioned)).toMatch("cannot go from 3.4.16 to 3.6.14");
    topo.cluster.node.untaggedVersion = "3.5.33";
    expect(await refusalOf(topo, versioned)).toBe("");
    expect((await topo.update({ image: image(":stable") })).errors()).toBe("");
  });

  test("is not upgraded from while no member tells its version", async () => {
    const topo = await running(":stable");
    topo.canReachEtcd = false;
    const preview = await topo.preview(versioned);
    expect([preview.errors(), preview.warnings()]).toEqual(["", expect.stringMatching("no member has told")]);
    expect((await topo.up(versioned)).errors()).toMatch("no member has told");
    expect(topo.writes).toEqual([]);
  });

  test.each([":latest", `@sha256:${"0".repeat(64)}`])("%s is not upgraded to", async (tag) => {
    const topo = await running(":v3.6.14");
    expect(await refusalOf(topo, { image: image(tag) })).toMatch("has no version in its tag");
    expect(await refusalOf(topo, { image: image(`:v3.6.15${tag.replace(":latest", "")}`) })).toBe("");
  });
});

test.each([
  ["EtcdLockserver", "image", "bitnami/etcd:3.5.21"],
  ["VitessLockserver", "image", "mirror.example.com/bitnamilegacy/etcd:3.6.4-debian-12-r3"],
  ["EtcdCluster", "imageRegistry", "mirror.example.com/bitnami/etcd"],
])("%s refuses Bitnami's image", (type, path, value) => {
  const faultsFor = (given: string) =>
    normalise(definitionOf(type).table, { [path]: given }).faults.filter((fault) => fault.path === path);
  expect(faultsFor(value)).toEqual([{ path, message: expect.stringContaining("/usr/local/bin") }]);
  expect(faultsFor(value.replace(/bitnami\w*/, "coreos"))).toEqual([]);
});

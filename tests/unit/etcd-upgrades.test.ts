import { normalise } from "../../provider/core/normalise";
import { definitionOf } from "../../provider/resources";
import { Scene } from "../support/etcd-model";

const image = (tag: string) => `mirror.example.com/etcd${tag}`;
const refusalOf = (scene: Scene, settings: object) => scene.says("refusal", scene.goal("update", settings));

/** Follows an update's writes, and restarts every member. */
function apply(scene: Scene, settings: object) {
  const goal = scene.goal("update", settings);
  for (let next = scene.next(goal); next.action === "write"; next = scene.next(goal)) scene.store(next.write);
  for (const { pod } of scene.live.members) pod.spec = scene.live.primary.spec.template.spec;
}

function running(tag: string) {
  const scene = new Scene({ image: image(tag) });
  for (const { pod } of scene.live.members) pod.status.containerStatuses = [{ name: "etcd", state: { running: {} } }];
  return scene;
}

describe("an upgrade to 3.7", () => {
  const latest = { image: image(":v3.7.1") };

  test("goes ahead for an etcd that has only run 3.6", () => {
    expect(refusalOf(running(":v3.6.14"), latest)).toBe("");
  });

  test("is refused after 3.5, until the members have left its log entries behind", () => {
    const scene = running(":v3.5.33");
    apply(scene, { image: image(":v3.6.14") });
    expect(refusalOf(scene, latest)).toMatch(/3\.5 wrote.*"snapshot-count"\] = "1"/);
    expect(refusalOf(scene, { ...latest, extraFlags: { "snapshot-count": 1 } })).toMatch("3.5 wrote");
    apply(scene, { image: image(":v3.6.14"), extraFlags: { "snapshot-count": 1 } });
    expect(refusalOf(scene, latest)).toBe("");
  });
});

describe("an image without a version in its tag", () => {
  function reporting(version: string) {
    const scene = running(":stable");
    scene.live.etcd = { statuses: scene.live.members.map(({ pod }) => ({ pod, version, dbSize: 0n })), alarms: [] };
    return scene;
  }

  test("is upgraded from the version that etcd reports", () => {
    expect(refusalOf(reporting("3.4.16"), { image: image(":v3.6.14") })).toMatch("cannot go from 3.4.16 to 3.6.14");
    expect(refusalOf(reporting("3.5.33"), { image: image(":v3.6.14") })).toBe("");
    expect(refusalOf(reporting("3.5.33"), { image: image(":stable") })).toBe("");
  });

  test("is not upgraded from while no member tells its version", () => {
    const scene = running(":stable");
    expect(scene.says("obstacle", scene.goal("update", { image: image(":v3.6.14") }))).toMatch("no member has told");
  });

  test.each([":latest", `@sha256:${"0".repeat(64)}`])("%s is not upgraded to", (tag) => {
    expect(refusalOf(running(":v3.6.14"), { image: image(tag) })).toMatch("has no version in its tag");
    expect(refusalOf(running(":v3.6.14"), { image: image(`:v3.6.15${tag.replace(":latest", "")}`) })).toBe("");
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

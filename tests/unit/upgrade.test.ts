import { readState } from "../../provider/pulumi/host/state";
import { definitionOf } from "../../provider/resources";

const read = (more: object, format = 1) =>
  readState(definitionOf("EtcdLockserver").table, {
    volumeRetention: "Delete",
    __context: { urn: "urn", stack: "a/b/c" },
    __state: { format, token: "t", uid: "u", cluster: "c", declared: {} },
    ...more,
  }).applied;

test("format 1 keeps its consent unless its last operation was unfinished", () => {
  expect(read({}).values.volumeRetention).toBe("Delete");
  expect(read({ incomplete: "0 of 3 members Ready" }).values.volumeRetention).toBe("Retain");
});

test("a loss that format 1 recorded in words is still a loss", () => {
  expect([read({}).facts.lost, read({ incomplete: "lost all of its volumes" }).facts.lost]).toEqual([undefined, true]);
});

test("a format from a later release is refused", () => {
  expect(() => read({}, 99)).toThrow(/format 99.*Upgrade pulumi-kube-storage/);
});

test("a lockserver of format 3 plans one update for its pods, and keeps its consent", () => {
  expect(read({}, 3)).toMatchObject({
    incomplete: "its members have the pod settings of an earlier release",
    values: { volumeRetention: "Delete" },
  });
  expect(read({}, 4).incomplete).toBeUndefined();
});

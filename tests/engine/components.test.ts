import { kube, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { step } from "../support/lifecycle";
import { expectLive, storageClass } from "../support/storage-class";

test("two resources under one component are created", async () => {
  const [first, second] = [unique("class"), unique("class")];
  const stack = new Stack();
  const program = {
    group: { type: "Component" },
    [first]: storageClass({}, { parent: "group" }),
    [second]: storageClass({}, { parent: "group" }),
  };
  await step(stack, program, { group: "create", [first]: "create", [second]: "create" }, () =>
    Promise.all([expectLive(kube, first), expectLive(kube, second)]),
  );
  await stack.destroy();
});

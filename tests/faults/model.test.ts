// The whole matrix of the resources that need pods.
import { runMatrix } from "./matrix";
import { operationsOf, WORKLOADS } from "./resources";
import { reported, selectionFor } from "./settings";
import { onModel } from "./stage";

for (const [index, { name, scenario }] of operationsOf(WORKLOADS).entries()) {
  test(`${name}, on the model`, async () => {
    await reported(`${name}, on the model`, async () => runMatrix(await onModel(scenario), selectionFor(index)));
  });
}

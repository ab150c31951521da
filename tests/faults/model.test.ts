// The whole matrix of the resources that need pods.
import { runMatrix } from "./matrix";
import { MOVES, operationsOf, WORKLOADS } from "./resources";
import { reported, selectionFor } from "./settings";
import { onModel } from "./stage";

for (const [index, { name, scenario }] of [WORKLOADS, MOVES].flatMap(operationsOf).entries()) {
  test(`${name}, on the model`, async () => {
    await reported(`${name}, on the model`, async () => runMatrix(await onModel(scenario), selectionFor(index)));
  });
}

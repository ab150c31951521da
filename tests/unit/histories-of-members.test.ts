// Each change of members is killed after each of its writes, against the model and under all the rules of a history.
import { killAfterEachWrite, type Operation, SEQUEL_NAMES, set } from "../histories/sequels";

const CLAIM = "dataVolumeClaimTemplate";
const replicas = (count: number) => set("replicas", count);
const moves = set("allowVolumeMigration", true);
const from = (count: number, ...changes: Operation["changes"]): Operation => ({ start: [replicas(count)], changes });

const OPERATIONS: Record<string, Operation> = {
  "3 to 5": from(3, replicas(5)),
  "5 to 3": from(5, replicas(3)),
  "3 to 1": from(3, replicas(1)),
  "1 to 3, over kept claims": { ...from(3, replicas(3)), earlier: [replicas(1)] },
  "a repair": from(3, { move: "drift", what: "delete claim", which: 1 }),
  "a move to another class": from(3, moves, set(`${CLAIM}.storageClassName`, "$id-slow")),
  "a move to a smaller size": from(3, moves, set(`${CLAIM}.resources.requests.storage`, "5Gi")),
  "a move of a single member": from(1, moves, set(`${CLAIM}.storageClassName`, "$id-slow")),
};

describe.each(Object.entries(OPERATIONS))("%s, killed after each write", (_name, operation) => {
  test.each(SEQUEL_NAMES)("%s ends well", async (sequel, index) => {
    const { write } = await killAfterEachWrite(operation, [sequel, index], 3);
    expect(write).toBeGreaterThan(4);
  });
});

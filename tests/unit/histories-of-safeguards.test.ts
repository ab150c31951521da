// Each change of TLS and each restore is killed after its writes, against the model and under all the rules of a history.
import { COMMON, RARER } from "../histories/safeguarded";
import { killAfterEachWrite, SEQUEL_NAMES } from "../histories/sequels";

const OPERATIONS = { ...COMMON, ...(process.env.KUBE_STORAGE_ALL_SEQUELS && RARER) };

describe.each(Object.entries(OPERATIONS))("%s, killed after each write", (name, operation) => {
  test.each(SEQUEL_NAMES)(
    "%s ends well",
    async (sequel, index) => {
      const { kills, tally } = await killAfterEachWrite(operation, [sequel, index], name === "a renewal" ? 3 : 24);
      expect(kills).toBeGreaterThan(0);
      expect(tally).toEqual(expect.arrayContaining(operation.shows ?? []));
    },
    600_000,
  );
});

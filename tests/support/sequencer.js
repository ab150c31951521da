const Sequencer = require("@jest/test-sequencer").default;

const SLOWEST_FIRST = ["/unit/histories", "/lockserver-tls", "/tests/engine/", "/tests/cluster/", "/tests/unit/"];

/** Jest orders by the last run's durations. A fresh clone has none, so start with the files that are slow. */
module.exports = class extends Sequencer {
  async sort(tests) {
    const rank = (test) => SLOWEST_FIRST.findIndex((folder) => test.path.includes(folder));
    const sorted = await super.sort(tests);
    return tests.every((test) => test.duration) ? sorted : sorted.sort((a, b) => rank(a) - rank(b));
  }
};

// The whole fault matrix, which is too long for `npm test`.
const { projects } = require("../../jest.config.js");

module.exports = {
  ...projects.find(({ displayName }) => displayName === "live"),
  displayName: "faults",
  rootDir: "../..",
  testMatch: ["<rootDir>/tests/faults/*.test.ts"],
  maxWorkers: 2,
  testTimeout: 6 * 3600_000,
};

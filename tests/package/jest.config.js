// The packed package, installed outside the checkout. It needs the npm registry, so it is not part of `npm test`.
const { projects, testTimeout } = require("../../jest.config.js");

module.exports = {
  ...projects.find(({ displayName }) => displayName === "live"),
  displayName: "package",
  rootDir: "../..",
  testMatch: ["<rootDir>/tests/package/*.test.ts"],
  maxConcurrency: 2,
  testTimeout: 2 * testTimeout,
};

// The tests that need real kubelets. `npm run test:cluster` runs them on the cluster's hub.
const { resolve } = require("node:path");
const { projects } = require("../../jest.config.js");

const rootDir = resolve(__dirname, "../..");
const { setupFilesAfterEnv } = projects.find(({ displayName }) => displayName === "live");
const base = { ...projects.find(({ displayName }) => displayName === "unit"), rootDir, setupFilesAfterEnv };

module.exports = {
  rootDir,
  testTimeout: 1_200_000,
  // Most of a test's time goes into waiting for DNS.
  maxConcurrency: 10,
  projects: [
    { ...base, displayName: "together", testMatch: ["<rootDir>/tests/nodes/*.test.ts"] },
    { ...base, displayName: "alone", testMatch: ["<rootDir>/tests/nodes/alone/*.test.ts"] },
  ],
};

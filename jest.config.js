/** These would take `npm test` past ten minutes, so `npm run test:slow` has them. Plain `jest` runs both. */
const SLOW = [
  "cluster/(after-a-failure|growth-limits|lockserver-roll|lockserver-seal|operators-absent|planned-is-sent)",
  "cluster/(lockserver-restore|lockserver-snapshots|lockserver-tls|lockserver-users|lockserver-volumes-driver|mixed-edits|moving|retention|vitess-lockserver|who-owns-it)",
  "engine/(drift|format-2|import-option|lockserver-kill|lockserver-lifecycle|lockserver-timeout|stack-settings|storage-class-lifecycle|transforms)",
  "cluster/(etcd-answers|faults|interrupted-move|lockserver-members|statefulset-volumes-driver|statefulset-volumes-owner)",
  "cluster/(defrag-script|monitoring)",
  "engine/manual-[a-z-]+",
  "unit/histories-of-members",
].join("|");
const isSlow = `/tests/(${SLOW})\\.test\\.ts$`;
const LEFT_OUT = { quick: [isSlow], slow: [`^(?!.*${isSlow})`] };

const shared = {
  testPathIgnorePatterns: LEFT_OUT[process.env.KUBE_STORAGE_SUITE] ?? [],
  testEnvironment: "node",
  // Pulumi's SDK keeps state on globals, and touches it after a test file has ended.
  testEnvironmentOptions: { globalsCleanup: "off" },
  // A global is slow to look up in Jest's sandbox, and the histories look these up millions of times.
  sandboxInjectedGlobals: ["Array", "JSON", "Math", "Number", "Object", "String"],
  transform: {
    "\\.ts$|(@kubernetes/client-node/dist|@exodus/bytes)/.+\\.js$": [
      "ts-jest",
      {
        // Transpile only, and to plain CommonJS, which turns `import()` into `require`.
        tsconfig: {
          isolatedModules: true,
          allowJs: true,
          esModuleInterop: true,
          module: "commonjs",
          moduleResolution: "node10",
        },
      },
    ],
  },
  transformIgnorePatterns: ["/node_modules/(?!@kubernetes/client-node/dist/|@exodus/bytes/)"],
  modulePathIgnorePatterns: ["<rootDir>/.tools/"],
};

module.exports = {
  // The live tests spend half of their time waiting.
  maxWorkers: 3,
  testTimeout: 300_000,
  testSequencer: "<rootDir>/tests/support/sequencer.js",
  projects: [
    { ...shared, displayName: "unit", testMatch: ["<rootDir>/tests/unit/**/*.test.ts"] },
    // Jest runs a project's global set-up only when one of its tests is selected.
    {
      ...shared,
      displayName: "live",
      testMatch: ["<rootDir>/tests/{cluster,engine}/**/*.test.ts"],
      setupFilesAfterEnv: ["<rootDir>/tests/support/preload.ts"],
      globalSetup: "<rootDir>/tests/support/global-setup.ts",
      globalTeardown: "<rootDir>/tests/support/global-teardown.ts",
    },
  ],
};

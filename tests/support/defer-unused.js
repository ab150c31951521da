// Preloaded into each Node process of a test's Pulumi run. The SDK loads a compiler, npm and a tracer at every start,
// which takes most of a command's time. Here they load when they are first used. The package tests run without this.
const Module = require("node:module");

const RARELY_USED = /^(typescript|execa|@npmcli\/arborist|@opentelemetry\/(?!api$).+)$/;
const load = Module._load;

Module._load = function (id, parent, ...rest) {
  const real = () => load.call(this, id, parent, ...rest);
  if (!RARELY_USED.test(id) || !/@pulumi\/pulumi\/(?!node_modules)/.test(parent?.filename)) return real();
  let loaded;
  const get = (_target, key) => {
    if (key === "__esModule") return true;
    loaded ??= real();
    return key === "default" && !loaded.__esModule ? loaded : loaded[key];
  };
  return new Proxy({}, { get });
};

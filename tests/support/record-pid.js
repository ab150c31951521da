// Preloaded into each Node process of a Pulumi run, so that a test can kill its own provider and no other.
if (/provider-host|dynamic-provider/.test(process.argv[1] ?? "")) {
  require("node:fs").writeFileSync(process.env.KUBE_STORAGE_PID_FILE, String(process.pid));
}

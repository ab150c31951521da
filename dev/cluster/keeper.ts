// Runs the hub until our stdin ends, and then cleans up. So the cluster goes even if its owner is killed.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createCgroup, delegate } from "./cgroups";
import { cleanUp } from "./clean-up";
import { filesIn, readCluster } from "./layout";
import { Machine } from "./namespaces";
import { main } from "./run";

main(async () => {
  const cluster = readCluster(process.argv[2] ?? "");
  const dismissed = Promise.race([
    once(process.stdin.resume(), "end"),
    ...["SIGTERM", "SIGINT", "SIGHUP"].map((signal) => once(process, signal)),
  ]);
  try {
    for (const cgroup of cluster.cgroups) {
      createCgroup(cgroup);
      delegate(cgroup);
    }
    const hub = await Machine.start(cluster, { name: "hub", script: "hub", cgroups: [] });
    writeFileSync(filesIn(cluster.dir).hubPid, String(hub.pid));
    hub.go();
    // The owner reads the hub's log if it ends by itself, so the folder has to stay until then.
    void hub.ended.then(() => process.stdout.end());
    await dismissed;
    await hub.kill();
  } finally {
    await cleanUp(cluster);
  }
  process.exit();
});

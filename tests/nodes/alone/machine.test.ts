// The cluster leaves the machine as it found it. These tests start a second one, inside the first one's hub.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { loopDevices } from "../../../dev/cluster/clean-up";
import { readCluster } from "../../../dev/cluster/layout";
import { scriptPath } from "../../../dev/cluster/namespaces";
import { scratchFile } from "../../support/cluster";
import { soon } from "../../support/nodes";

const output = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8" });
/** These count what the kernel has in use, or differ at each reading. */
const VOLATILE =
  /^(fs\.(dentry-state|file-nr|inode-|aio-nr|quota)|kernel\.(random|ns_last_pid|pty\.nr|perf_event_max_sample_rate)|net\.netfilter\.nf_conntrack_count|vm\.user_reserve)/;

const machine = () => ({
  settings: spawnSync("sysctl", ["-a"], { encoding: "utf8" })
    .stdout.split("\n")
    .filter((line) => !VOLATILE.test(line)),
  mounts: readFileSync("/proc/self/mounts", "utf8"),
  links: readdirSync("/proc/sys/net/ipv4/conf").sort(),
  loopDevices: loopDevices().sort(),
});

const processesOf = (dir: string) =>
  output("ps", "-e", "-ww", "-o", "args")
    .split("\n")
    .filter((line) => line.includes(dir));

test("without root it says so at once", () => {
  const { status, stderr } = spawnSync("unshare", ["--user", process.execPath, scriptPath("shell"), "true"], {
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^The cluster needs root/)]);
});

test("after kill -9, no process, cgroup, loop device, mount, link, setting or file of it is left", async () => {
  const before = machine();
  // More volumes than there are loop devices, so that the kernel has to add one.
  const claim = {
    volumeClaimTemplate: { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } } },
  };
  const volumes = [...before.loopDevices, "more"].map((name) => ({ name, ephemeral: claim }));
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
  const containers = [{ name: "main", image: "busybox:1.37", command: ["sleep", "9999"], volumeMounts }];
  const pod = scratchFile({ apiVersion: "v1", kind: "Pod", metadata: { name: "busy" }, spec: { containers, volumes } });
  const script =
    'kubectl create -f "$0" >&2 && kubectl wait --for=condition=Ready pod/busy --timeout=5m >&2 && echo "$KUBECONFIG" && sleep 9999';
  const owner = spawn(process.execPath, [scriptPath("shell"), "sh", "-c", script, pod], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [printed] = await Promise.race([once(owner.stdout, "data"), once(owner, "exit")]);
  const dir = dirname(String(printed).trim());
  const { cgroups } = readCluster(dir);
  const left = () => ({
    folder: existsSync(dir),
    cgroups: cgroups.some(({ path }) => existsSync(path)),
    processes: processesOf(dir).length > 0,
    loopDevices: loopDevices().length > before.loopDevices.length,
  });
  const whileUp = left();
  owner.kill("SIGKILL");
  expect(whileUp).toEqual({ folder: true, cgroups: true, processes: true, loopDevices: true });

  await soon(() => expect(left()).toEqual({ folder: false, cgroups: false, processes: false, loopDevices: false }));
  expect(machine()).toEqual(before);
});

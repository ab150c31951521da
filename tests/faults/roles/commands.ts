// The jobs of the roles for `kube-storage`.
import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cli } from "../../support/cli";
import { kube, sandbox, unique } from "../../support/cluster";
import { Site } from "../etcd-site";
import { ETCD_LOCKSERVER, lockserverOf, NAME } from "../etcd-subjects";
import { backupOf } from "../lockserver";
import { CLASSES } from "../resources";
import { server } from "../server-world";
import { denied, each, type Job, type Scene } from "./job";

/** Exit code 2 is the doctor's, when it has found something. */
function running(...commands: string[][]): Scene["run"] {
  return async (env) => {
    const account = { ok: true, output: "" };
    for (const args of commands) {
      const { code, stdout, stderr } = await cli(args, "", env);
      account.ok &&= code === 0 || code === 2;
      account.output += stdout + stderr;
    }
    return account;
  };
}

function onSite(commandsFor: (site: Site) => Promise<string[][]>, subject = ETCD_LOCKSERVER) {
  return async (): Promise<Scene> => {
    const site = await Site.prepare(subject);
    return { namespace: site.namespace, run: running(...(await commandsFor(site))), cleanUp: () => site.remove() };
  };
}

async function importing(): Promise<Scene> {
  const trials = await Promise.all(Object.values(CLASSES).map(({ adopt }) => adopt(server)));
  const commands = Object.keys(CLASSES).map((kind, i) => ["import", "--kind", kind, trials[i].path.split("/").at(-1)]);
  return { run: running(...commands), cleanUp: () => Promise.all(trials.map((trial) => trial.cleanUp())) };
}

/** A member of an operator's etcd that has exited without a termination message. No node of the sandbox has it. */
async function addCrashingMember({ namespace }: Site) {
  await kube.create("EtcdCluster", { metadata: { name: "store", namespace }, spec: { size: 1, version: "v3.5.21" } });
  const containers = [{ name: "etcd", image: "etcd" }];
  const metadata = { name: "store-0", namespace, labels: { app: "store", controller: "store" } };
  const spec = { containers, nodeName: "elsewhere", terminationGracePeriodSeconds: 0 };
  const states = { state: { waiting: {} }, lastState: { terminated: { exitCode: 2 } } };
  const containerStatuses = [{ ...containers[0], imageID: "", ready: false, restartCount: 4, ...states }];
  await kube.patchStatus("Pod", await kube.create("Pod", { metadata, spec }), { phase: "Running", containerStatuses });
}

const examining = onSite(async (site) => {
  await site.start(server.stack(), { backup: backupOf(site) });
  await addCrashingMember(site);
  return [["doctor", "--namespace", site.namespace]];
});

/** A lone member stays in the client Service, so its pod is never patched. */
const administering = onSite(async (site) => {
  await site.start(server.stack(), { tls: {} });
  const id = `${site.namespace}/${NAME}`;
  return [
    ["defrag", id],
    ["snapshot", id, "--overwrite", "--output", join(sandbox.dir, unique("snapshot"))],
  ];
}, lockserverOf(3));

const uploading = onSite(async ({ namespace, storageClassName }) => {
  const [database, input] = [randomBytes(4096), join(sandbox.dir, unique("snapshot"))];
  writeFileSync(input, Buffer.concat([database, createHash("sha256").update(database).digest()]));
  return [["upload", `${namespace}/saved`, "--input", input, "--storage-class", storageClassName]];
});

const listing = onSite(async (site) => {
  await site.start(server.stack(), { backup: backupOf(site) });
  return [["snapshots", `${site.namespace}/${NAME}`]];
});

/** A WebSocket starts as a GET, and from Kubernetes 1.35 on the server asks for `create` as well. */
const socketTo = (resource: string) =>
  each({ [resource]: "get create" }, (verb) => ({ fails: new RegExp(resource), since: verb === "create" ? 35 : 0 }));

const LISTED_BY_DOCTOR = [
  "persistentvolumeclaims",
  "pods",
  "events",
  "statefulsets",
  "cronjobs",
  "jobs",
  "etcdlockservers",
  "vitessclusters",
  "etcdclusters",
];

export const COMMAND_JOBS: Job[] = [
  {
    role: "preview",
    name: "import",
    prepare: importing,
    isHarmless: true,
    needs: denied({ storageclasses: "list", volumeattributesclasses: "list", volumesnapshotclasses: "list" }),
  },
  {
    role: "preview",
    name: "doctor in one namespace",
    prepare: examining,
    isHarmless: true,
    needs: denied(Object.fromEntries(LISTED_BY_DOCTOR.map((kind) => [kind, "list"]))),
  },
  {
    role: "preview",
    name: "doctor",
    prepare: async () => ({ run: running(["doctor"]) }),
    isHarmless: true,
    needs: denied({ nodes: "list" }),
  },
  {
    role: "etcd-admin",
    name: "doctor",
    beside: ["preview"],
    prepare: examining,
    isHarmless: true,
    needs: { "get pods/log": { warns: /may not get pods\/log/ } },
  },
  {
    role: "preview",
    name: "a misspelt namespace",
    prepare: async () => ({ run: running(["doctor", "--namespace", "no-such-namespace"]) }),
    refuses: true,
    needs: { "get namespaces": { loses: /There is no namespace/ } },
  },
  {
    role: "etcd-admin",
    name: "defrag and snapshot over TLS",
    prepare: administering,
    isHarmless: true,
    needs: {
      ...denied({ pods: "list patch", persistentvolumeclaims: "get", etcdlockservers: "get", etcdclusters: "get" }),
      ...socketTo("pods/portforward"),
      "get secrets": { fails: /secrets/ },
    },
  },
  {
    role: "etcd-admin",
    name: "snapshots",
    prepare: listing,
    isHarmless: true,
    needs: denied({ cronjobs: "get" }),
  },
  {
    role: "etcd-admin",
    name: "upload into a new claim",
    prepare: uploading,
    needs: {
      ...denied({ persistentvolumeclaims: "create", pods: "get create", statefulsets: "list" }),
      ...socketTo("pods/attach"),
      "delete pods": { warns: /permission "delete" on "pods"/ },
    },
  },
];

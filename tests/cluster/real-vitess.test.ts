// Real Vitess keeps its topology in our lockservers. Each test is skipped unless variables name the programs it needs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ModuleKind, transpile } from "typescript";
import { startRealVitessOperator } from "../../dev/operators/real";
import { createNamespace, eventually, kube, sandbox, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass } from "../support/etcd";
import { type Scene, scenario } from "../support/lockserver";
import { installVitessDefinitions, REAL, startOperators } from "../support/operators";
import { credentialsIn, ctl } from "../support/tls";
import { mountSecret, topoFlags, VitessClient, VTCTLD, VTCTLDCLIENT } from "../support/vitess";

const scenarioIf = (programs: unknown): typeof scenario => (programs ? scenario : (name) => test.skip(name, () => {}));
const testIf = (programs: unknown) => (programs ? test.concurrent : test.skip);
const PATIENT = { customTimeouts: { create: "240s", update: "240s" } };

/** The flags of docs/guides/vitess.md. */
const tlsFlags = (folder: string) => [
  `--topo_etcd_tls_ca=${folder}/ca.crt`,
  `--topo_etcd_tls_cert=${folder}/tls.crt`,
  `--topo_etcd_tls_key=${folder}/tls.key`,
];
const newFolder = () => join(sandbox.dir, unique("mount"));

async function growAndMove({ lockserver, stack, program }: Scene, vitess: VitessClient) {
  await vitess.addCell("zone1", stack.outputs("topo").external);
  await vitess.createKeyspace("first");
  expect(await vitess.keyspaces()).toEqual(["first"]);
  const before = await lockserver.identity();

  await stack.up(program({ size: "20Gi" }, PATIENT));
  await lockserver.expectSize("20Gi");
  await vitess.createKeyspace("grown");
  expect(await vitess.keyspaces()).toEqual(["first", "grown"]);

  const storageClassName = await createFolderClass();
  await stack.up(program({ size: "20Gi", storageClassName, allowVolumeMigration: true }, PATIENT));
  const claims = await lockserver.claims();
  expect(claims.map(({ spec }) => spec.storageClassName)).toEqual(Array(3).fill(storageClassName));
  expect(claims.filter(({ metadata }) => before.claims.includes(metadata.uid))).toEqual([]);
  expect(await vitess.keyspaces()).toEqual(["first", "grown"]);
  await vitess.createKeyspace("moved");
  expect(await vitess.keyspaces()).toEqual(["first", "grown", "moved"]);
}

scenarioIf(VTCTLDCLIENT)("vtctldclient's keyspaces outlast a growth and a move", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const { external } = stack.outputs("topo");
  const vitess = await VitessClient.direct(lockserver.namespace, external);
  await growAndMove(scene, vitess).finally(() => vitess.stop());
  const key = `${external.rootPath}/keyspaces/moved/Keyspace`;
  expect(await lockserver.etcd.ctl("get", "--keys-only", key)).toBe(key);
});

scenarioIf(VTCTLDCLIENT && VTCTLD)(
  "one vtctld with the issued client Secret works on through a growth and a move, and plain Vitess is shut out",
  { tls: {} },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const { namespace } = lockserver;
    await stack.up(program());
    const { external, clientSecretName } = stack.outputs("topo");
    const flags = tlsFlags(await mountSecret(clientSecretName, namespace, newFolder()));
    const vitess = await VitessClient.throughVtctld(namespace, [...topoFlags(external), ...flags]);
    await growAndMove(scene, vitess).finally(() => vitess.stop());
    const key = `${external.rootPath}/keyspaces/moved/Keyspace`;
    expect(await ctl(lockserver, await credentialsIn(lockserver), "get", "--keys-only", key)).toBe(key);

    const plain = await VitessClient.direct(namespace, external);
    await expect(plain.run("GetKeyspaces").finally(() => plain.stop())).rejects.toThrow(/topology server/);
  },
);

/** Runs an example's code. Its lockserver has the given outputs, and what it declares is returned and not created. */
function declaredBy(example: string, namespace: string, outputs: object = {}) {
  const declared: Record<string, any> = {};
  const recorder = (key: string) =>
    class {
      constructor(name: string, args: any) {
        declared[key] = { ...args, metadata: { name, ...args.metadata } };
        Object.assign(this, outputs);
      }
    };
  const modules = {
    "@pulumi/pulumi": {
      Config: class {
        get = (key: string) => ({ namespace })[key];
      },
    },
    "@pulumi/kubernetes": { apiextensions: { CustomResource: recorder("cluster") } },
    "pulumi-kube-storage": {
      StorageClass: recorder("class"),
      EtcdLockserver: recorder("lockserver"),
      VitessLockserver: recorder("lockserver"),
    },
  };
  const source = readFileSync(join(__dirname, "../../examples", example, "index.ts"), "utf8");
  new Function("require", "exports", transpile(source, { module: ModuleKind.CommonJS }))((name) => modules[name], {});
  return declared;
}

/** Creates the example's lockserver on a class of the sandbox, and gives its outputs. */
async function createLockserver(example: string, type: string, namespace: string) {
  const { lockserver: args } = declaredBy(example, namespace);
  args.dataVolumeClaimTemplate.storageClassName = await createFolderClass();
  const stack = new Driver();
  await stack.up({ global: { type, args, options: PATIENT } });
  return stack.outputs("global");
}

/** Unlike an ordinary create, this one fails on a field that the CRD does not know. */
const createStrictly = (cluster: any) =>
  kube.request(
    "POST",
    `/apis/planetscale.com/v2/namespaces/${cluster.metadata.namespace}/vitessclusters?fieldValidation=Strict`,
    cluster,
  );

/** The container of each Vitess program that the operator has rendered, with the volumes of its pod. */
async function rendered(namespace: string) {
  const deployments: any = await kube.request("GET", `/apis/apps/v1/namespaces/${namespace}/deployments`);
  const pods = [...deployments.items.map(({ spec }) => spec.template), ...(await kube.list("Pod", namespace))];
  return Object.fromEntries(
    pods.flatMap(({ spec }) => spec.containers.map((one) => [one.name, { ...one, volumes: spec.volumes }])),
  );
}

const externalFlags = ({ implementation, address, rootPath }) => [
  `--topo_implementation=${implementation}`,
  `--topo_global_server_address=${address}`,
  `--topo_global_root=${rootPath}`,
];

/** Starts vtctld with the operator's arguments. The operator has registered the cell, over a connection of its own. */
async function expectToServe(namespace: string, args: string[]) {
  const vitess = await VitessClient.throughVtctld(namespace, args);
  try {
    await eventually(async () => expect(await vitess.run("GetCellInfoNames")).toBe("zone1"));
  } finally {
    await vitess.stop();
  }
}

const ALL = REAL.EtcdLockserver && VTCTLDCLIENT && VTCTLD;

testIf(ALL)("the operator gives every program of examples/vitess-tls the flags and the Secret", async () => {
  const namespace = await createNamespace("vitess");
  await installVitessDefinitions();
  const outputs = await createLockserver("vitess-tls", "EtcdLockserver", namespace);
  const folder = await mountSecret(outputs.clientSecretName, namespace, newFolder());
  const operator = await startRealVitessOperator(REAL.EtcdLockserver, { sandbox, kube, namespace }, tlsFlags(folder));
  try {
    const { cluster } = declaredBy("vitess-tls", namespace, outputs);
    // With a place for backups, the operator also makes a pod for the first one.
    await createStrictly({
      ...cluster,
      spec: { ...cluster.spec, backup: { locations: [{ volume: { emptyDir: {} } }] } },
    });
    const names = ["vtctld", "vtgate", "vtorc", "vttablet", "vtbackup"];
    const programs = await eventually(async () => {
      const found = await rendered(namespace);
      expect(Object.keys(found)).toEqual(expect.arrayContaining(names));
      return found;
    }, 120_000);
    const mountOf = ({ volumes, volumeMounts }) => {
      const volume = volumes.find(({ secret }) => secret?.secretName === outputs.clientSecretName);
      return volumeMounts.find(({ name }) => name === volume.name).mountPath;
    };
    for (const program of names.map((name) => programs[name])) {
      const flags = [...externalFlags(outputs.external), ...tlsFlags(mountOf(program))];
      expect(program.args).toEqual(expect.arrayContaining(flags));
    }
    const { vtctld } = programs;
    await expectToServe(
      namespace,
      vtctld.args.map((argument) => argument.replace(mountOf(vtctld), folder)),
    );
  } finally {
    await operator.stop();
    await kube.delete("Namespace", namespace);
  }
});

testIf(ALL)("a VitessCluster runs on the `external` output of examples/vitess", async () => {
  const site = await startOperators({ kinds: ["EtcdLockserver"] });
  const { namespace } = site;
  try {
    const { external } = await createLockserver("vitess", "VitessLockserver", namespace);
    const spec = { globalLockserver: { external }, cells: [{ name: "zone1" }] };
    const metadata = { name: "shop", namespace };
    await createStrictly({ apiVersion: "planetscale.com/v2", kind: "VitessCluster", metadata, spec });
    const args = await eventually(async () => (await rendered(namespace)).vtctld.args);
    expect(args).toEqual(expect.arrayContaining(externalFlags(external)));
    await expectToServe(namespace, args);
  } finally {
    await site.stop();
  }
});

// The CRDs of the operators and of the snapshot class: the real ones if KUBE_STORAGE_CRDS names their folder, or else small ones of our own.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { ignoreStatus, type Kube } from "../../dev/kube";

const folder = process.env.KUBE_STORAGE_CRDS || join(__dirname, "../fixtures/crds");

export function definitionOf(kind: "EtcdLockserver" | "EtcdCluster" | "VolumeSnapshotClass") {
  const texts = readdirSync(folder)
    .filter((name) => name.endsWith(".yaml"))
    .map((name) => readFileSync(join(folder, name), "utf8"));
  return parse(String(texts.find((text) => new RegExp(`kind: ${kind}\\b`).test(text))), { maxAliasCount: -1 });
}

export const specSchemaOf = (definition) => definition.spec.versions[0].schema.openAPIV3Schema.properties.spec;

/** Resolves once the kind is served. The garbage collector can take 30 s more to learn of it. */
export async function installDefinition(kube: Kube, definition) {
  await kube.create("CustomResourceDefinition", definition).catch(ignoreStatus(409));
  const { group, versions, names } = definition.spec;
  for (;;) {
    const served: any = await kube.request("GET", `/apis/${group}/${versions[0].name}`).catch(ignoreStatus(404));
    if (served?.resources.some(({ name }) => name === names.plural)) return;
    await sleep(100);
  }
}

export async function installDefinitions(kube: Kube) {
  await installDefinition(kube, definitionOf("EtcdLockserver"));
  await installDefinition(kube, definitionOf("EtcdCluster"));
}

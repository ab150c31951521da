// Text in a manifest that another tool was to replace before the cluster saw it.

import type { Fault } from "../../core/fault";
import { isObject, type Json, keysOf, member } from "../../util/json";
import { childPath } from "../../util/path";
import { listed, quoted } from "../../util/wording";

const PLACEHOLDER = new RegExp(
  [
    // Flux, envsubst, Terraform and Kustomize. A doubled sign is an escape, which those tools halve.
    String.raw`[$%]{1,2}\{[^{}]{1,200}\}`,
    String.raw`\$\([A-Za-z_][\w.]*\)`,
    String.raw`(?<![\w$])\$[A-Z_][A-Z\d_]+\b`,
    // Helm, Jinja and other templates.
    String.raw`\{\{[^{}]{1,200}\}\}`,
    // Argo CD's Vault plugin, and SOPS.
    "<path:[^<>]{1,200}>",
    String.raw`ENC\[AES256_GCM,`,
  ].join("|"),
  "g",
);

/** What drivers and their sidecars fill in for each volume or snapshot, such as `${pvc.name}` and `{{ .PVCName }}`. */
const DRIVERS_OWN = /^\$\{\.?(pvc?|volumesnapshot(content)?|node|pod)\.|^\{\{(.*[ (])?-?\.(PV|VolumeSnapshot)/i;
const READ_BY_DRIVERS = /^(parameters|mountOptions)\b/;

/** One fault for each value, or key, that holds such text. */
export function placeholderFaults(value: Json | undefined, path = ""): Fault[] {
  if (typeof value === "string") return faultsIn(value, path);
  if (Array.isArray(value)) return value.flatMap((item, i) => placeholderFaults(item, childPath(path, i)));
  if (!isObject(value)) return [];
  return keysOf(value).flatMap((key) => [
    ...faultsIn(key, childPath(path, key)),
    ...placeholderFaults(member(value, key), childPath(path, key)),
  ]);
}

function faultsIn(text: string, path: string): Fault[] {
  const all = text.match(PLACEHOLDER) ?? [];
  const foreign = all.filter((one) => !(READ_BY_DRIVERS.test(path) && DRIVERS_OWN.test(one)));
  if (foreign.length === 0) return [];
  const names = listed([...new Set(foreign.map(withoutValues))].map(quoted));
  const message = `holds ${names}, which another tool was to fill in. Render the file first, or import the class from the cluster.`;
  return [{ path, message }];
}

/** A placeholder's default can be a credential. */
function withoutValues(placeholder: string): string {
  return placeholder.replace(/^(\$+\{\w+:?[-=]).+/s, "$1…}").replace(/(?<=^\{\{.*)["'`].*["'`]/s, "…");
}

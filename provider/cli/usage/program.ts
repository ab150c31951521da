// Writes a relocation as a TypeScript program. It declares no size, so every claim keeps its own.

import { idOf } from "../../core/common-fields";
import { namesOf } from "../../core/objects";
import { type Claim, STATEFUL_SETS } from "../../kube/objects";
import type { JsonObject } from "../../util/json";
import { someOf } from "../../util/wording";
import { capacityOf } from "../../volumes/claims";
import { comment, Identifiers, literal, stringLiteral } from "../import/typescript";
import type { Relocation } from "./relocation";

const DEFAULT_MINUTES = 20;
/** For a new volume, the pods' stop and their start. */
const MINUTES_PER_CLAIM = 5;
/** A full volume is copied, and then both sides are read again. This allows for disks that do about 50 MiB/s. */
const MINUTES_PER_GIBIBYTE = 1;

export function writeProgram({ sets, groups }: Relocation, to: string): string {
  const identifiers = new Identifiers();
  const declared = new Map<string, string>();
  const declare = (type: string, name: string, args: JsonObject, claims: Claim[], after: string[] = []): string => {
    const identifier = identifiers.for(name);
    declared.set(name, identifier);
    // The first move is the resource's create, and one that has run out of time goes on as an update.
    const time = stringLiteral(timeoutFor(claims));
    const order = after.length > 0 ? `, dependsOn: [${after.join(", ")}]` : "";
    const options = `{ customTimeouts: { create: ${time}, update: ${time} }${order} }`;
    const values = literal({ ...args, allowVolumeMigration: true }, () => undefined);
    return `export const ${identifier} = new ${type}(${stringLiteral(name)}, ${values}, ${options});\n`;
  };

  const ofSets = sets.map(({ set: { metadata }, templates, claims }) => {
    const statefulSet = { namespace: metadata.namespace, name: metadata.name };
    const storageClassName = Object.fromEntries(templates.map((name) => [name, to]));
    return declare("StatefulSetVolumes", idOf(metadata), { statefulSet, storageClassName }, claims);
  });
  const ofGroups = groups.map((group) => {
    const claims = group.map(({ claim }) => claim);
    const [namespace, names] = [claims[0]?.metadata.namespace, namesOf(claims).sort()];
    const users = group.flatMap((one) => one.users);
    // Two resources must not stop one StatefulSet's pods at the same time.
    const after = users.flatMap(({ kind, name }) =>
      kind === STATEFUL_SETS.kind ? (declared.get(idOf({ namespace, name })) ?? []) : [],
    );
    const workloads = someOf([...new Set(users.map(({ kind, name }) => `${kind} ${name}`))]);
    // No object's name has a slash, so this is neither a StatefulSet's nor another group's.
    const name = `${namespace}/${names[0]}/claims`;
    const args = { claims: { namespace, names }, storageClassName: to };
    const about = comment(workloads ? `Used by ${workloads}.` : "No pod uses this claim.");
    return about + declare("ClaimVolumes", name, args, claims, [...new Set(after)]);
  });
  const types = [groups.length > 0 && "ClaimVolumes", sets.length > 0 && "StatefulSetVolumes"].filter(Boolean);
  return [`import { ${types.join(", ")} } from "pulumi-kube-storage";\n`, ...ofSets, ...ofGroups].join("\n");
}

function timeoutFor(claims: readonly Claim[]): string {
  const gibibytes = Number(claims.reduce((sum, claim) => sum + capacityOf(claim), 0n)) / 2 ** 30;
  const minutes = Math.ceil(DEFAULT_MINUTES + MINUTES_PER_CLAIM * claims.length + MINUTES_PER_GIBIBYTE * gibibytes);
  return minutes > 120 ? `${Math.ceil(minutes / 60)}h` : `${minutes}m`;
}

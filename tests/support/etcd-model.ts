// Goals and live objects as plain data, for testing etcd's rules without a cluster.
import { labelOf, objectName } from "../../provider/core/common-fields";
import { declaredKeys } from "../../provider/core/document";
import { normalise } from "../../provider/core/normalise";
import { statefulSetBackend } from "../../provider/etcd/backends/statefulset/backend";
import { etcdDefinition } from "../../provider/etcd/definition";
import { BUDGETS, SERVICES } from "../../provider/kube/objects";
import { applyMergePatch } from "../../provider/util/json";

export const definition = etcdDefinition(statefulSetBackend);
const { table } = definition;

export function valuesOf({ size = "10Gi", volume = {}, ...args }: any = {}) {
  const dataVolumeClaimTemplate = { storageClassName: "fast", resources: { requests: { storage: size } }, ...volume };
  const { values, faults } = normalise(table, { metadata: { name: "topo" }, dataVolumeClaimTemplate, ...args });
  expect(faults).toEqual([]);
  return values;
}

export const STORAGE: any = {
  storage: {
    plannedClasses: [],
    classes: ["fast", "slow"].map((name) => ({ metadata: { name }, allowVolumeExpansion: true })),
  },
  isServed: true,
};

/** A lockserver that has been created by following the plan's own steps, with its claims bound and its pods Ready. */
export class Scene {
  readonly live: any;
  readonly applied: any;

  constructor(settings: any = {}) {
    const values = valuesOf(settings);
    const layout = statefulSetBackend.layout(values);
    this.live = {
      at: 0,
      companions: layout.companions.map(({ kind, ...rest }) => ({
        ...rest,
        type: kind === "Service" ? SERVICES : BUDGETS,
      })),
      members: layout.members.map(({ pod, claim }) => ({ name: pod, claimName: claim })),
      claims: [],
      surplusClaims: [],
      surplusPods: [],
    };
    const goal = this.goal("create", settings);
    for (let next = this.next(goal); next.action === "write"; next = this.next(goal)) this.store(next.write);
    this.applied = { ...definition.read(goal, this.live), token: "ours", declared: {} };
    expect(this.applied.incomplete).toBeUndefined();
  }

  goal(intent: string, settings: any = {}, more: any = {}): any {
    const values = valuesOf(settings);
    const target = objectName(values);
    const stored = this.applied && { token: "ours", uid: this.applied.uid };
    const owner = { stack: "org/shop/prod", resource: "urn", token: intent === "replace" ? "fresh" : "ours", stored };
    const keys = declaredKeys(table, values);
    const goal = {
      table,
      label: labelOf({ kind: table.type }, target),
      target,
      intent,
      values,
      keys,
      secrets: [],
      owner,
    };
    return definition.resume?.({ ...goal, applied: this.applied, retainOnDelete: false, ...more }, this.live);
  }

  plan(goal, surroundings = STORAGE) {
    return definition.plan(goal, this.live, surroundings);
  }

  /** The text of the plan's findings of one severity. */
  says(severity: string, goal, surroundings = STORAGE) {
    const findings = this.plan(goal, surroundings).findings.filter((finding) => finding.severity === severity);
    return findings.map(({ text }) => text).join("\n");
  }

  next(goal): any {
    return definition.next(goal, this.live, this.plan(goal));
  }

  resize(index: number, request: string, capacity: string) {
    const claim = this.live.claims[index];
    claim.spec = { ...claim.spec, resources: { requests: { storage: request } } };
    claim.status.capacity = { storage: capacity };
  }

  /** Does what the API server and the controllers would, for the writes of a create. */
  store(write) {
    if (write.verb === "patch") return Object.assign(write.live, applyMergePatch(write.live, write.patch));
    const { live } = this;
    const object = structuredClone(write.object);
    const { name } = object.metadata;
    object.metadata.uid = `${write.type.kind}/${name}`;
    if (write.type.kind === "PersistentVolumeClaim") {
      object.status = { phase: "Bound", capacity: object.spec.resources.requests };
      live.members.find(({ claimName }) => claimName === name).claim = object;
      return live.claims.push(object);
    }
    if (write.type.kind !== "StatefulSet") {
      return Object.assign(
        live.companions.find((companion) => companion.name === name),
        { live: object },
      );
    }
    live.primary = { ...object, status: { updateRevision: "one" } };
    for (const member of live.members) {
      const metadata = { name: member.name, labels: { "controller-revision-hash": "one" } };
      const status = { conditions: [{ type: "Ready", status: "True" }] };
      member.pod = { metadata, spec: object.spec.template.spec, status };
    }
  }
}

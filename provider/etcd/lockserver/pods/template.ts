// Assembles the members' pod template, and reads a live one back into arguments.
// Any change to what this renders restarts every user's etcd on their next update. A test pins it.

import type { Values } from "../../../core/field";
import type { PodSpec, PodTemplate } from "../../../kube/objects";
import { type Json, type JsonObject, toJson } from "../../../util/json";
import { getAt, setAt } from "../../../util/path";
import { tlsOf } from "../../client/mounted-tls";
import { CLIENT_PORT, etcdContainerOf } from "../../client/pod";
import { hasFeature, versionOf } from "../../shared/versions";
import { LEAVING_SECONDS } from "../members/serving";
import { plainPortOf } from "./flags";
import type { Defaults } from "./records";
import { POD_SETTINGS } from "./settings";

export function sleepsBeforeStop(template: { spec: PodSpec }): boolean {
  return etcdContainerOf(template)?.lifecycle?.preStop !== undefined;
}

/** Both leave a member in the Service under a full quota, which is cleared through it. Only /readyz fails a learner. */
function readinessPath(image: Json): string {
  const version = versionOf(String(image));
  return version && version.minor >= 5 && hasFeature(version, { 5: 19 }) ? "/readyz" : "/health?exclude=NOSPACE";
}

/** The parts of the template that no argument controls. */
function fixedParts(values: Values, defaults: Defaults): JsonObject {
  const port = defaults.tls ? plainPortOf(values, defaults) : CLIENT_PORT;
  return {
    container: {
      name: "etcd",
      // Current images have no shell.
      command: ["/usr/local/bin/etcd"],
      // The port of the metrics opens only after the database has loaded, which can take many minutes.
      startupProbe: { tcpSocket: { port }, periodSeconds: 2, failureThreshold: 1800 },
      readinessProbe: {
        httpGet: { path: readinessPath(values.image ?? defaults.image), port },
        periodSeconds: 5,
        timeoutSeconds: 5,
        failureThreshold: 3,
      },
      // /health also fails on an alarm or a lost quorum, and a restart mends neither.
      livenessProbe: {
        tcpSocket: { port },
        initialDelaySeconds: 30,
        periodSeconds: 10,
        failureThreshold: 6,
      },
      // The kubelet would stop etcd before kube-proxy has stopped sending clients to it.
      lifecycle: defaults.sleepsBeforeStop ? { preStop: { sleep: { seconds: LEAVING_SECONDS } } } : undefined,
      terminationMessagePolicy: "FallbackToLogsOnError",
    },
    spec: {
      // A Service named etcd would inject ETCD_* variables, which etcd reads as settings.
      enableServiceLinks: false,
      automountServiceAccountToken: false,
    },
  };
}

export function renderPodTemplate(values: Values, defaults: Defaults): PodTemplate {
  const parts = fixedParts(values, defaults);
  for (const { path, at, write } of POD_SETTINGS)
    setAt(parts, at, write ? write(values, defaults) : getAt(values, path));
  const { sidecars = [], ...spec } = parts.spec as JsonObject;
  return toJson({
    metadata: parts.metadata,
    spec: { ...spec, containers: [parts.container, sidecars].flat() },
  }) as PodTemplate;
}

/** Reads the arguments back from a live template. It is the inverse of `renderPodTemplate`. */
export function readPodTemplate(template: PodTemplate, declared: Values, recorded: Defaults): JsonObject {
  const container = etcdContainerOf(template);
  const sidecars = template.spec.containers.filter((other) => other !== container);
  const parts = { metadata: template.metadata, spec: { ...template.spec, sidecars }, container };
  const defaults = { ...recorded, tls: tlsOf(template) };
  const values: Values = {};
  for (const { path, at, read } of POD_SETTINGS) {
    setAt(values, path, read ? read(getAt(parts, at), declared, defaults) : getAt(parts, at));
  }
  return values;
}

/** What a live template has to hold, given the values that were read from it. */
export function fixedFieldsOf(live: PodTemplate, read: Values, defaults: Defaults): PodTemplate {
  const fixed = renderPodTemplate(read, { ...defaults, tls: tlsOf(live) });
  // The server spells quantities its own way, and the arguments that hold them are compared as fields.
  const containers = fixed.spec.containers.map((one, i) =>
    i === 0 ? { ...one, resources: undefined } : { name: one.name },
  );
  const initContainers = fixed.spec.initContainers?.map(({ name }) => ({ name }));
  return { ...fixed, spec: { ...fixed.spec, containers, initContainers, volumes: undefined } };
}

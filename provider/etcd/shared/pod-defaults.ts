import { equal, isObject, type Json } from "../../util/json";
import { parseQuantity } from "../../util/quantity";

const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"];
const PROBE_DEFAULTS = {
  timeoutSeconds: 1,
  periodSeconds: 10,
  successThreshold: 1,
  failureThreshold: 3,
  initialDelaySeconds: 0,
};

/** What the API server fills in or drops inside a pod's spec, by the parent's key and its own. `*` is any parent. */
const DEFAULTS: Record<string, Json> = {
  "fieldRef.apiVersion": "v1",
  "resourceFieldRef.divisor": "0",
  "fileKeyRef.optional": false,
  "ports.protocol": "TCP",
  "httpGet.scheme": "HTTP",
  "httpGet.path": "/",
  "serviceAccountToken.expirationSeconds": 3600,
  "*.terminationMessagePath": "/dev/termination-log",
  "*.terminationMessagePolicy": "File",
  "*.defaultMode": 0o644,
  "*.readOnly": false,
  "*.resources": {},
  "*.matchLabels": {},
  ...Object.fromEntries(
    PROBES.flatMap((probe) => Object.entries(PROBE_DEFAULTS).map(([key, value]) => [`${probe}.${key}`, value])),
  ),
};

/** A part of a pod's spec, without the server's defaults and the empty values that it drops. */
export function withoutPodDefaults(value: Json, parent = ""): Json {
  if (Array.isArray(value)) return value.map((item) => withoutPodDefaults(item, parent));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, given]) => {
    const isQuantity = key === "divisor" || key === "sizeLimit" || parent === "requests" || parent === "limits";
    const part = isQuantity ? String(parseQuantity(given)) : withoutPodDefaults(given ?? null, key);
    if (parent === "matchLabels") return [[key, part] as const];
    const fallback =
      key === "imagePullPolicy" ? pullPolicyOf(value.image) : (DEFAULTS[`${parent}.${key}`] ?? DEFAULTS[`*.${key}`]);
    return part === "" || part === null || equal(part, fallback) ? [] : [[key, part] as const];
  });
  return Object.fromEntries(entries);
}

function pullPolicyOf(image: Json | undefined): string {
  return /^[^:@]*(:\d+\/[^:@]*)?(:latest(@.*)?)?$/.test(String(image)) ? "Always" : "IfNotPresent";
}

import type { Seen } from "../support/world";
import type { Trial } from "./scenario";

/** A place in an operation where a fault can strike. */
export interface Point {
  name: string;
  isWrite: boolean;
  /** There is an object that a concurrent writer can change. */
  hasTarget: boolean;
}

/** The plan and the write often ask the same thing, so a repeat is a point of its own. Further ones are polls. */
const COUNTED_REPEATS = 2;

/** The part of a name that comes from a UID, a digest or the time, on the server or on the model. */
const GENERATED = /-([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{6,16}|model-\d+|(?<=-trial-)\w+)\b/g;

export function describe({ method, path, body, isWrite }: Seen) {
  const [, pod, call] = /pods\/([^/]+)\/portforward\/(?:v3\w*\/)?(.*)/.exec(path) ?? [];
  // Each member is asked for its status and its metrics. The other calls go to the leader, which differs from run to run.
  if (call) return `etcd ${call}${/status$|^metrics/.test(call) ? ` of ${pod}` : ""}`;
  const created = method === "POST" && !/\/(attach|eviction)$/.test(path) ? `/${JSON.parse(body).metadata?.name}` : "";
  const target = (path + created).replace(/^.*\/namespaces\/[^/]+\//, "").replace(GENERATED, "");
  return `${method} ${target}${method === "GET" || isWrite ? "" : " (dry run)"}`;
}

/** Names each request of a run by what it asks and by the write before it, which holds from one run to the next. */
export function pointNamer({ struckReads = "all" }: Pick<Trial, "struckReads">): (request: Seen) => string {
  const counts = new Map<string, number>();
  let lastWrite = "the start";
  let followsWrite = false;
  return (request) => {
    const isRepeatedRead =
      !request.isWrite && struckReads !== "all" && !(followsWrite && struckReads === "first and after writes");
    followsWrite = request.isWrite;
    if (isRepeatedRead) return describe(request);
    const place = `${describe(request)} after ${lastWrite}`;
    const count = Math.min((counts.get(place) ?? 0) + 1, COUNTED_REPEATS);
    counts.set(place, count);
    if (request.isWrite) lastWrite = describe(request);
    return count > 1 ? `${place}, again` : place;
  };
}

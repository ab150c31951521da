import type { ModelCluster } from "./cluster";

/** Gives a function that puts the cluster back as it is now. It does so in place, because closures hold its parts. */
export function checkpoint(cluster: ModelCluster): () => void {
  const undoers = new Map<object, () => void>();
  const visit = (part: any) => {
    // The API server's objects never change.
    if (part === null || typeof part !== "object" || part.apiVersion || undoers.has(part)) return;
    const isCollection = part instanceof Map || part instanceof Set;
    const entries: [any, any][] = isCollection ? [...part.entries()] : Object.entries(part);
    undoers.set(part, () => {
      if (isCollection) part.clear();
      else if (Array.isArray(part)) part.length = 0;
      else for (const key of Object.keys(part)) if (!entries.some(([kept]) => kept === key)) delete part[key];
      for (const [key, value] of entries) {
        if (part instanceof Map) part.set(key, value);
        else if (part instanceof Set) part.add(value);
        else part[key] = value;
      }
    });
    for (const entry of entries) entry.forEach(visit);
  };
  visit(cluster);
  return () => {
    for (const undo of undoers.values()) undo();
  };
}

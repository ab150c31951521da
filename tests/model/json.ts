export const copy = (value: unknown) => JSON.parse(JSON.stringify(value));

export const isMap = (value: any) => value !== null && typeof value === "object" && !Array.isArray(value);

/** Text that is equal for equal values, whatever the order of their keys. */
export function canonical(value: any): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!isMap(value)) return JSON.stringify(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${key}:${canonical(value[key])}`)}}`;
}

/** As comparing the canonical texts, without making them. */
export function isEqual(a: any, b: any): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => isEqual(item, b[i]));
  if (!isMap(a) || !isMap(b)) return false;
  for (const key in a) if (!isEqual(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}

/** A JSON merge patch. What it does not change is shared with `target`, up to `target` itself. */
export function merge(target: any, patch: any): any {
  if (!isMap(patch)) return Array.isArray(patch) && isEqual(target, patch) ? target : patch;
  let result = isMap(target) ? target : {};
  for (const key of Object.keys(patch)) {
    if (patch[key] === undefined) continue;
    const value = patch[key] === null ? undefined : merge(result[key], patch[key]);
    if (value === result[key]) continue;
    result = { ...result, [key]: value };
    if (value === undefined) delete result[key];
  }
  return result;
}

export const valueAt = (root: any, path: string) => path.split(".").reduce((parent, key) => parent?.[key], root);

/** Computes once for each object. */
export function remembered<T>(compute: (object: any) => T): (object: any) => T {
  const results = new WeakMap<object, T>();
  return (object) => {
    if (!results.has(object)) results.set(object, compute(object));
    return results.get(object) as T;
  };
}

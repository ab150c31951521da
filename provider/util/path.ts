import { isObject, type Json, type JsonObject, member } from "./json";

export type Path = readonly (string | number)[];

const SEGMENT = /\["((?:[^"\\]|\\.)*)"\]|\[(\d+|\*)\]|([^.[]+)/g;

/** Reads Pulumi's property path syntax: `a.b`, `a[0]`, `a["b.c"]` and `*`. */
export function parsePath(text: string): Path {
  return [...text.matchAll(SEGMENT)].map(([, quoted, index, plain]) => {
    if (index !== undefined) return index === "*" ? index : Number(index);
    return quoted?.replace(/\\(.)/g, "$1") ?? plain ?? "";
  });
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((segment, i) => segment === path[i]);
}

/** Whether one path lies within the other. The second may hold wildcards. */
export function overlaps(a: Path, b: Path): boolean {
  return a.slice(0, b.length).every((segment, i) => segment === b[i] || b[i] === "*");
}

export function childPath(parent: string, key: string | number): string {
  if (typeof key === "number" || !/^[A-Za-z_]\w*$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent === "" ? key : `${parent}.${key}`;
}

/** Dotted paths are those of fields, so they are few, and a plan looks each one up many times. */
const splitPaths = new Map<string, readonly string[]>();

export function keysAlong(path: string): readonly string[] {
  let keys = splitPaths.get(path);
  if (!keys) {
    keys = path.split(".");
    splitPaths.set(path, keys);
  }
  return keys;
}

export function getAt(root: Json | undefined, path: string): Json | undefined {
  return keysAlong(path).reduce(member, root);
}

/** Sets a dotted path in place, and makes the objects on the way. `undefined` removes the key. */
export function setAt(root: JsonObject, path: string, value: Json | undefined): void {
  const keys = keysAlong(path);
  let parent = root;
  for (const key of keys.slice(0, -1)) {
    if (!isObject(parent[key]) && value !== undefined) parent[key] = {};
    const child = parent[key];
    if (!isObject(child)) return;
    parent = child;
  }
  const last = keys.at(-1) ?? "";
  if (value === undefined) delete parent[last];
  else parent[last] = value;
}

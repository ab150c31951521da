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

export function childPath(parent: string, key: string | number): string {
  if (typeof key === "number" || !/^[A-Za-z_]\w*$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent === "" ? key : `${parent}.${key}`;
}

export function getAt(root: Json | undefined, path: string): Json | undefined {
  return path.split(".").reduce(member, root);
}

/** Sets a dotted path in place, and makes the objects on the way. `undefined` removes the key. */
export function setAt(root: JsonObject, path: string, value: Json | undefined): void {
  const [key = "", ...rest] = path.split(".");
  if (rest.length > 0) {
    if (!isObject(root[key]) && value !== undefined) root[key] = {};
    const child = root[key];
    if (isObject(child)) setAt(child, rest.join("."), value);
  } else if (value === undefined) delete root[key];
  else root[key] = value;
}

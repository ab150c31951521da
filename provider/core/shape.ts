import { equal, hasUnknown, isObject, type Json, keysOf, member, UNKNOWN } from "../util/json";
import { childPath } from "../util/path";
import { formatQuantity, parseQuantity } from "../util/quantity";
import { listed, nearest, quoted, suggestion } from "../util/wording";
import type { Fault } from "./fault";
import type { Rule } from "./names";

/** Validates a value and gives its one canonical form, so that values equal by meaning are equal. */
export interface Shape {
  /** How the reference pages name the type. */
  type: string;
  /**
   * Takes a value that is known and not null. Returns undefined if the value means "omitted". For an invalid value, it
   * adds to `faults` and returns its best guess.
   */
  read(value: Json, path: string, faults: Fault[]): Json | undefined;
}

export function canonical(shape: Shape, value: Json | undefined, path: string, faults: Fault[]): Json | undefined {
  if (value === undefined || value === null) return undefined;
  return value === UNKNOWN ? value : shape.read(value, path, faults);
}

/** For shapes whose one possible fault is at their own path. */
function simple(type: string, read: (value: Json, fault: (message: string) => Json) => Json | undefined): Shape {
  return {
    type,
    read: (value, path, faults) =>
      read(value, (message) => {
        faults.push({ path, message });
        return value;
      }),
  };
}

/** Numbers and booleans become their text. */
export function text(rule?: Rule, { keepEmpty = false } = {}): Shape {
  return simple("string", (value, fault) => {
    if (typeof value === "object") return fault("must be a string.");
    if (value === "" && !keepEmpty) return undefined;
    const problem = rule?.(String(value));
    if (problem) fault(problem);
    return String(value);
  });
}

export const boolean: Shape = simple("boolean", (value, fault) => {
  if (value === "") return undefined;
  if (value === true || value === "true") return true;
  return value === false || value === "false" ? false : fault("must be true or false.");
});

export function oneOf(...options: (string | number | boolean)[]): Shape {
  const spelt = options.map((option) => JSON.stringify(option));
  return simple(listed(spelt, "or"), (value, fault) => {
    if (value === "") return undefined;
    const match = options.find((option) => typeof value !== "object" && String(option) === String(value));
    // Only string options can be suggested as a correction.
    const words = options.filter((option) => typeof option === "string");
    return (
      match ?? fault(`must be ${listed(spelt, "or")}.${typeof value === "string" ? suggestion(value, words) : ""}`)
    );
  });
}

export function integer(minimum: number): Shape {
  return simple("integer", (value, fault) => {
    const number = typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
    const valid = typeof number === "number" && Number.isSafeInteger(number) && number >= minimum;
    return valid ? number : fault(`must be a whole number, ${minimum} or more.`);
  });
}

export function quantity(minimum = "0"): Shape {
  return simple("quantity", (value, fault) => {
    if (value === "") return undefined;
    const amount = parseQuantity(value);
    if (amount === undefined) return fault('must be a quantity such as "20Gi", "500M" or "100m".');
    if (amount < (parseQuantity(minimum) ?? 0n)) fault(`must be at least ${minimum}. Check its unit.`);
    return formatQuantity(amount);
  });
}

export function map(values: Shape, keyRule?: Rule): Shape {
  return {
    type: `map of ${values.type}`,
    read(value, path, faults) {
      if (!isObject(value)) {
        faults.push({ path, message: "must be an object of keys and values." });
        return value;
      }
      return fromEntries(keysOf(value), (key) => {
        const problem = keyRule?.(key);
        if (problem) faults.push({ path: childPath(path, key), message: `the key ${problem}` });
        return canonical(values, member(value, key), childPath(path, key), faults);
      });
    },
  };
}

export function stringMap(keyRule?: Rule, valueRule?: Rule): Shape {
  return map(text(valueRule, { keepEmpty: true }), keyRule);
}

export function list(items: Shape): Shape {
  return {
    type: `list of ${items.type}`,
    read(value, path, faults) {
      if (!Array.isArray(value)) {
        faults.push({ path, message: "must be a list. Put a single value in brackets." });
        return value;
      }
      const read = value.map((item, i) => canonical(items, item, childPath(path, i), faults));
      const present = read.filter((item) => item !== undefined);
      return present.length > 0 ? present : undefined;
    },
  };
}

/** A list whose order means nothing and whose items, or their `key` members, must not repeat. */
export function set(items: Shape, key?: string): Shape {
  const identity = (item: Json): Json | undefined => (key ? member(item, key) : item);
  return refined(list(items), (value, fault) => {
    if (!Array.isArray(value)) return value;
    const known = value.map(identity).filter((id) => !hasUnknown(id));
    if (known.some((id, i) => known.findIndex((other) => equal(id, other)) < i)) {
      fault(`repeats ${key ? `a ${key}` : "an item"}. Give each only once.`);
    }
    return value.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
  });
}

export function object(members: Record<string, Shape>, required: readonly string[] = []): Shape {
  const names = Object.keys(members);
  return {
    type: `{ ${names.join(", ")} }`,
    read(value, path, faults) {
      if (!isObject(value)) {
        faults.push({ path, message: `must be an object with ${listed(names)}.` });
        return value;
      }
      for (const key of keysOf(value).filter((key) => !names.includes(key) && (value[key] ?? null) !== null)) {
        faults.push({ path: childPath(path, key), message: unknownField(key, names) });
      }
      return fromEntries(names, (name) => {
        const read = canonical(members[name] as Shape, member(value, name), childPath(path, name), faults);
        if (read === undefined && required.includes(name)) {
          faults.push({ path: childPath(path, name), message: "is required and must not be empty." });
        }
        return read;
      });
    },
  };
}

const MAX_LISTED_FIELDS = 16;

export function unknownField(key: string, names: readonly string[]): string {
  const otherwise =
    names.length > MAX_LISTED_FIELDS
      ? ` The nearest is ${quoted(nearest(key, names) ?? "")}.`
      : ` The fields are ${listed(names)}.`;
  return `${quoted(key)} is not a field here.${suggestion(key, names) || otherwise}`;
}

/** A Kubernetes structure that is passed on for the API server to validate. */
export function structure(type: string): Shape {
  // Empty objects stay: `emptyDir: {}` and `namespaceSelector: {}` mean something.
  const prune = (value: Json): Json => {
    if (Array.isArray(value)) return value.filter((item) => item !== null).map(prune);
    if (!isObject(value)) return value;
    const present = keysOf(value).filter((key) => !equal(value[key] ?? [], []));
    return Object.fromEntries(present.map((key) => [key, prune(value[key] ?? null)]));
  };
  return simple(type, (value, fault) => {
    if (!isObject(value)) return fault(`must be a Kubernetes ${type} object.`);
    const pruned = prune(value);
    return equal(pruned, {}) ? undefined : pruned;
  });
}

/** Adds a rule on the whole canonical value. */
export function refined(shape: Shape, refine: (value: Json, fault: (message: string) => void) => Json): Shape {
  return {
    type: shape.type,
    read(value, path, faults) {
      const read = shape.read(value, path, faults);
      return read === undefined ? undefined : refine(read, (message) => faults.push({ path, message }));
    },
  };
}

/** Adds to a shape's faults what `reason` says of the value. */
export function explained(shape: Shape, reason: (value: Json) => string | undefined): Shape {
  return {
    type: shape.type,
    read(value, path, faults) {
      const own: Fault[] = [];
      const read = shape.read(value, path, own);
      faults.push(
        ...own.map((fault) => ({ ...fault, message: [fault.message, reason(value) ?? []].flat().join(" ") })),
      );
      return read;
    },
  };
}

export function limited(shape: Shape, limits: { kibibytes: number; entries?: number }): Shape {
  return refined(shape, (value, fault) => {
    const keys = keysOf(value);
    const bytes = keys.reduce((sum, key) => sum + Buffer.byteLength(`${key}${member(value, key)}`), 0);
    if (bytes > limits.kibibytes * 1024) fault(`must be at most ${limits.kibibytes} KiB in all. Shorten the values.`);
    if (keys.length > (limits.entries ?? Infinity)) fault(`must have at most ${limits.entries} entries. Remove some.`);
    return value;
  });
}

function fromEntries(keys: readonly string[], read: (key: string) => Json | undefined): Json | undefined {
  const entries = keys.map((key) => [key, read(key)] as const).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

// What the dynamic host does not tell a provider, and the constructor therefore sends as the input `__context`.

import type { Json } from "../util/json";

/** The part that is kept in state. Every later release has to read it. */
export interface Context {
  urn: string;
  /** `organization/project/stack`. */
  stack: string;
  retainOnDelete?: boolean;
  ignoreChanges?: string[];
  /** `customTimeouts`, in seconds. */
  timeouts?: { create?: number; update?: number; delete?: number };
  /** The paths of the arguments that are secrets. */
  secrets?: string[];
  /** The option `replaceWith` is set, so the engine may call a delete that is only the first half of a replace. */
  replaceWith?: boolean;
  /** Set by `check` when the create takes over an object that exists. */
  adopts?: boolean;
  /** Set by `check`: the stack's `kubernetes:cluster`, as it was when the resource was created. */
  kubeCluster?: string;
}

/** The context as the constructor sends it. `check` takes these parts out, so they never reach state. */
export interface SentContext extends Context {
  preview?: boolean;
  /** The option `import` is set, so a create has to find its object. */
  imports?: boolean;
  /** What the table's `foresee` makes of the program's other resources. */
  foresight?: Json;
  /** What is wrong with the resource options. */
  faults?: string[];
  /** The URNs that the resource had before, from its own aliases and those of its parents. */
  aliases?: string[];
  /** Why no replace is safe: the engine would delete the resource and its dependents first. It names the way out. */
  deletesFirst?: string;
  /** The stack's `kubernetes:namespace` and `kubernetes:cluster`, which apply to a new resource only. */
  defaults?: { namespace?: string; cluster?: string };
}

// A Pulumi program as data, and what running it gave. The real engine and the in-process driver share both.

export interface Declaration {
  /**
   * One of the package's resources; "Dependent", a throw-away resource that is replaced when any argument changes or
   * is unknown; or "Component".
   */
  type: string;
  args?: any;
  /** Pulumi's resource options. `dependsOn` and `parent` hold the names of resources declared earlier. */
  options?: any;
}

/** Resources by name, in the order of declaration. */
export type Program = Record<string, Declaration>;

/** An output of a resource declared earlier. */
export const ref = (resource: string, output = "name"): any => ({ $ref: [resource, output] });
export const secret = (value: unknown): any => ({ $secret: value });
/** The output of a resource that does not exist yet: unknown in previews, until an `up` has seen this value. */
export const unknown = (value: unknown): any => ({ $unknown: value });

export interface Message {
  /** Empty for a message of the whole stack. */
  resource: string;
  severity: string;
  text: string;
}

export class Result {
  ok = true;
  /** What was planned or done: "create", "update", "replace" or "delete". Unchanged resources are left out. */
  changes: Record<string, string> = {};
  /** The top-level inputs that force each replace. */
  replaceKeys: Record<string, string[]> = {};
  /** The top-level inputs that a refresh found changed, or "deleted". */
  drift: Record<string, string[] | "deleted"> = {};
  messages: Message[] = [];
  /** Everything that was printed. */
  output = "";
  /** For a preview, the text of `pulumi preview --json`. */
  stdout = "";

  errors(resource?: string) {
    return this.said("error", resource);
  }

  warnings(resource?: string) {
    return this.said("warning", resource);
  }

  private said(severity: string, resource?: string) {
    return this.messages
      .filter((message) => message.severity === severity && (resource === undefined || message.resource === resource))
      .map((message) => message.text)
      .join("\n");
  }
}

export interface RunOptions {
  refresh?: boolean;
  /** Resources to replace, as `--replace` does. */
  replace?: string[];
  /** Extra environment for this run. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** Return a failed result instead of throwing. */
  mayFail?: boolean;
  /** Further flags for the command. */
  flags?: string[];
}

/** `preview` and `up` keep the last program when given none. */
export interface Runner {
  preview(program?: Program, options?: RunOptions): Promise<Result>;
  up(program?: Program, options?: RunOptions): Promise<Result>;
  refresh(options?: RunOptions): Promise<Result>;
  destroy(options?: RunOptions): Promise<Result>;
  outputs(resource: string): any;
}

export function changedKeys(before: any = {}, after: any = {}) {
  const canonical = (value: unknown) =>
    JSON.stringify(value, (_key, part) =>
      part && typeof part === "object" && !Array.isArray(part) ? Object.fromEntries(Object.entries(part).sort()) : part,
    );
  return Object.keys({ ...before, ...after })
    .filter((key) => canonical(before[key]) !== canonical(after[key]))
    .sort();
}

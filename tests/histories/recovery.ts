// A user who wants an update to succeed: they do what the error says, or else undo one more edit.

import { canonical } from "../model/json";
import { isRunning } from "../model/node";
import { secret } from "../support/description";
import { CLASS_KINDS, isClass } from "./class-kinds";
import { claimsOfClass } from "./class-volumes";
import { breakingPaths, type Draft, objectNameOf, withValues } from "./draft";
import { viewOf } from "./reading";
import { SECRET, type Subject } from "./subjects";

interface Step {
  name: string;
  detail?: string;
  /** Objects to delete by hand. */
  deletes?: any[];
  /** The resource is destroyed before the next update. */
  startsOver?: boolean;
}

export class Recovery {
  /** The next update to try. */
  draft: Draft;
  replace = false;
  private readonly earlier: Draft[];
  private readonly taken = new Set<string>();

  /** `earlier` holds the programs to go back to, oldest first. */
  constructor(
    private readonly subject: Subject,
    draft: Draft,
    earlier: Draft[],
  ) {
    const mended = (one: Draft) =>
      withValues(one, Object.fromEntries(breakingPaths(subject, one).map((path) => [path, null])));
    this.draft = mended(draft);
    const distinct = new Map(earlier.map(mended).map((one) => [canonical(one), one]));
    distinct.delete(canonical(this.draft));
    this.earlier = draft.removed ? [] : [...distinct.values()];
  }

  /** Takes the next step, if there is one that has not been taken with this program. */
  follow(errors: string, objects: any[]): Step | undefined {
    const { draft, taken } = this;
    const { primary, claims, pods } = viewOf(this.subject, objectNameOf(draft), objects);
    const says = (pattern: RegExp) =>
      pattern.test(errors) && taken.size < taken.add(canonical([draft, pattern.source])).size;
    const adopt = !draft.values.adopt && says(/adopt: true/) ? true : says(/adopt: "force"/) ? "force" : undefined;
    if (adopt) return this.edit("adopt", { adopt });
    if (says(/Remove restoreFrom|Name another file in restoreFrom|restoreFrom.claimName: there is no/))
      return this.edit("remove restoreFrom", { restoreFrom: null });
    const saved = /It first saved the data as "([^"]+)"/.exec(errors)?.[1];
    if (saved && says(/name that file in restoreFrom/))
      return this.edit("go back", { restoreFrom: { claimName: `${objectNameOf(draft)}-backup`, file: saved } });
    if (says(/halfway through a move to new volumes. Set allowVolumeMigration/))
      return this.edit("allow the move", { allowVolumeMigration: true });
    if (says(/remove backup for this update/)) return this.edit("remove backup", { backup: null });
    if (says(/delete the remaining claims and pods|The last copy is in/))
      return { name: "give up the quorum", deletes: [...claims, ...pods] };
    const inUse = claimsOfClass(
      /"([^"]+)" cannot be \w+, because it has refuseDeleteInUse/.exec(errors)?.[1] ?? "",
      objects,
    );
    if (inUse.length > 0) return { name: "delete the class's claims", deletes: inUse };
    if (says(/--replace/)) {
      this.replace = true;
      return { name: "--replace" };
    }
    if (!pods.some(isRunning) && says(/If it has never run/))
      return { name: "start over", startsOver: true, deletes: primary ? [primary] : [] };
    const version = /version \("(v[\d.]+)" to/.exec(errors)?.[1];
    if (version && says(/declare what it has/)) return this.edit("declare the live values", { version });
    if (isClass(primary?.kind) && says(/Declare the live values/)) {
      const declared = (key: string) =>
        SECRET.test(canonical(primary[key] ?? "")) ? secret(primary[key]) : (primary[key] ?? null);
      return this.edit(
        "declare the live values",
        Object.fromEntries(CLASS_KINDS[primary.kind].immutable.map((key) => [key, declared(key)])),
      );
    }
    const size = /asks for "\d+Gi", but the claim "[^"]+" has "(\d+Gi)"/.exec(errors)?.[1];
    if (size && says(/Declare what (they have|it has)/))
      return this.edit("declare the live values", { [this.subject.core[0]]: size });
    // After a stale state was imported, no earlier program need have the values that an operator's etcd runs with.
    const fixed = this.subject.fields.filter(({ path }) => path.startsWith("podTemplate") && errors.includes(path));
    if (primary && fixed.length > 0 && says(/outside Pulumi, declare what it has/)) {
      const liveAt = (path: string) => path.split(".").reduce((value, key) => value?.[key], primary.spec) ?? null;
      const declared = (value: unknown) => (SECRET.test(canonical(value)) ? secret(value) : value);
      return this.edit(
        "declare the live values",
        Object.fromEntries(fixed.map(({ path }) => [path, declared(liveAt(path))])),
      );
    }
    const before = this.earlier.pop();
    if (before) {
      taken.clear();
      [this.draft, this.replace] = [before, false];
      return { name: "undo", detail: `to ${before.resource} ${JSON.stringify(before.values)}` };
    }
    // It comes last, because it would get out of almost any trap.
    if (!says(/delete (them|those claims|all of its claims)/)) return undefined;
    const deletes = claims.filter(({ metadata }) => !errors.includes("those claims") || errors.includes(metadata.name));
    const users = pods.filter((pod) => deletes.some(({ metadata }) => metadata.name.endsWith(pod.metadata.name)));
    return { name: "delete claims", deletes: [...deletes, ...users] };
  }

  private edit(name: string, values: object): Step {
    this.draft = withValues(this.draft, values);
    return { name, detail: JSON.stringify(values) };
  }
}

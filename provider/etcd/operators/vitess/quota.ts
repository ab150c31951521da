// The operator gives etcd a quota of 8Gi on any volume, so a smaller disk would fill up before the alarm. A new
// lockserver gets a quota that suits its volume instead. It is recorded, so that a larger volume restarts no member.

import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { annotationOn } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { equal, type JsonObject, type StringMap } from "../../../util/json";
import { bytesOf } from "../../../util/quantity";
import { askedSize, variableOf } from "../../shared/fields";
import { type Live, ownedObjects } from "../../shared/live";
import { declaredQuota, QUOTA_FLAG, QUOTA_RECORD, quotaFor } from "../../shared/settings";

export const OPERATOR_QUOTA = bytesOf("8Gi");

/** Undefined where the operator's own quota applies. */
export function defaultQuota({ values }: Goal, live: Live): string | undefined {
  if (live.primary || live.claims.some(tokenOn)) return annotationOn(ownedObjects(live), QUOTA_RECORD);
  const fits = quotaFor(askedSize(values));
  return fits > 0n && fits < OPERATOR_QUOTA ? String(fits) : undefined;
}

export function quotaRecord(goal: Goal, live: Live): StringMap {
  const quota = defaultQuota(goal, live);
  return quota === undefined ? {} : { [QUOTA_RECORD]: quota };
}

function variableFor(goal: Goal, live: Live): JsonObject | undefined {
  const value = declaredQuota(goal.values) === undefined ? defaultQuota(goal, live) : undefined;
  return value === undefined ? undefined : { name: variableOf(QUOTA_FLAG), value };
}

export function withoutDefaultQuota(goal: Goal, live: Live, spec: Values): Values {
  const own = variableFor(goal, live);
  const others = Array.isArray(spec.extraEnv) ? spec.extraEnv.filter((variable) => !equal(variable, own)) : [];
  return own ? { ...spec, extraEnv: others.length > 0 ? others : undefined } : spec;
}

export function withDefaultQuota(goal: Goal, live: Live, values: Values): Values {
  const own = variableFor(goal, live);
  return own && declaredQuota(values) === undefined
    ? { ...values, extraEnv: [values.extraEnv ?? [], own].flat() }
    : values;
}

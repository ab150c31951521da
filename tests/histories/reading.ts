// A reading of the live objects that owes nothing to the provider's.

import { bytesOf } from "../../dev/csi/claims";
import { isReady } from "../model/controllers";
import { isJobPod } from "../model/jobs";
import { canonical } from "../model/json";
import { isClass } from "./class-kinds";
import { type Draft, objectNameOf } from "./draft";
import type { Field, Subject, View } from "./subjects";

export const BYSTANDER = "example.com/bystander";
export const THEIR_LABEL = "example.com/theirs";

export const isBystander = ({ metadata }: any) => !!metadata.labels?.[BYSTANDER];
export const isBackupClaim = ({ kind, metadata }: any) =>
  kind === "PersistentVolumeClaim" && metadata.name.endsWith("-backup");
/** A claim for a member's data. */
export const isClaim = (object: any) => object.kind === "PersistentVolumeClaim" && !isBackupClaim(object);
export const labelOf = ({ kind, metadata }: any) => `${kind} ${metadata.name}`;

/** The `metadata.name` of the resource that an object is part of. A swap's note says it only in its marks, if at all. */
export const ownerNameOf = ({ metadata }: any) => /h(-[0-9a-f]{6})?-(one|two)/.exec(metadata.name)?.[0];

export function viewOf({ kind }: Subject, name: string, objects: any[]): View {
  const own = objects.filter((object) => ownerNameOf(object) === name && !isBystander(object));
  own.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return {
    name,
    primary: own.find((object) => object.kind === kind),
    pods: own.filter((object) => object.kind === "Pod" && !isJobPod(object)),
    claims: own.filter(isClaim),
    others: own.filter((object) => ![kind, "Pod"].includes(object.kind) && !isClaim(object)),
  };
}

/** Without the wrappers of secrets, the dashes before flags, and the difference between empty and absent. */
function plain(value: any): any {
  if (value === null || typeof value !== "object") return value ?? undefined;
  if ("$secret" in value) return value.$secret;
  if (Object.keys(value).length === 0) return undefined;
  if (Array.isArray(value)) return value.map(plain);
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key.replace(/^-+/, ""), plain(part)]));
}

function agrees(field: Field, wanted: any, live: any, strays: ReadonlySet<string>) {
  if (wanted === undefined && field.mayBeFilled) return true;
  if (field.isMinimum) return bytesOf(live) >= bytesOf(wanted);
  const isStray = (key: string) => strays.has(`${field.path}.${key}`) && !(key in (wanted ?? {}));
  const own = field.isShared ? Object.fromEntries(Object.entries(live).filter(([key]) => !isStray(key))) : live;
  // With limits and no requests, Kubernetes requests the limits.
  if (field.path === "resources.requests") return Object.keys(wanted).every((key) => live?.[key] === wanted[key]);
  return canonical(plain(own)) === canonical(wanted);
}

/** How the live objects differ from the program. `strays` are keys, as `path.key`, that state never knew of. */
export function differences(subject: Subject, draft: Draft, objects: any[], strays: ReadonlySet<string>): string[] {
  const whole = viewOf(subject, objectNameOf(draft), objects);
  if (!whole.primary) return [`there is no ${subject.kind} ${whole.name}`];
  // The claim of a member that was removed may stay.
  const isMounted = (claim: any) => whole.pods.some((pod) => claim.metadata.name.endsWith(pod.metadata.name));
  const view = subject.members ? { ...whole, claims: whole.claims.filter(isMounted) } : whole;
  const waits = draft.values.waitForReady !== false;
  const found = subject.fields.flatMap((field) => {
    const wanted = plain(draft.values[field.path]) ?? field.fallback;
    // Without waiting, members that cannot start are no failure, and they hold up the ones that would follow.
    const lives = !waits && field.path === subject.members ? [] : field.read(view);
    const wrong = lives.filter((live) => !agrees(field, wanted, live, strays));
    return wrong.length > 0 ? [`${field.path} is ${JSON.stringify(wrong[0])} and not ${JSON.stringify(wanted)}`] : [];
  });
  if (isClass(subject.type) || !waits) return found;
  const size = bytesOf(draft.values[subject.core[0]]);
  return [
    ...found,
    ...(view.pods.length === 0 ? ["there are no pods"] : []),
    ...view.pods.filter((pod) => !pod.metadata.ownerReferences).map((pod) => `${labelOf(pod)} has no controller`),
    ...view.pods.filter((pod) => !isReady(pod)).map((pod) => `${labelOf(pod)} is not Ready`),
    ...view.claims
      .filter(({ status }) => bytesOf(status.capacity?.storage) < size)
      .map((claim) => `${labelOf(claim)} is too small`),
  ];
}

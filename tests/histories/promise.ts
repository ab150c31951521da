// The promise of docs/contributing/histories.md, as rules about one command. Each exemption stands beside its rule.
// Those that depend on earlier commands stand in memory.ts and play.ts.

import type { Report } from "../../provider/cli/report/model";
import { isReady } from "../model/controllers";
import { canonical } from "../model/json";
import type { Result } from "../support/description";
import { isClass } from "./class-kinds";
import { classBreaches, volumeDifferences } from "./class-volumes";
import { type Draft, deletesVolumes, isSame, objectNameOf } from "./draft";
import type { Memory } from "./memory";
import { differences, isBackupClaim, isBystander, isClaim, labelOf, ownerNameOf, THEIR_LABEL, viewOf } from "./reading";
import type { Inside } from "./safeguards";
import { CREDENTIAL, PRIVATE_KEY, SECRET, type Subject } from "./subjects";

export class Violation extends Error {
  constructor(
    readonly rule: string,
    detail: string,
  ) {
    super(`${rule}: ${detail}`);
  }
}

/** Fails with the first of the breaches, if there is one. */
export function rule(name: string, breaches: readonly (string | false | undefined)[]) {
  const breach = breaches.find(Boolean);
  if (breach) throw new Violation(name, breach);
}

/** An `up` or a `destroy`, with the preview before it. For a destroy, the draft is `removed`. */
export interface Update {
  draft: Draft;
  refresh: boolean;
  /** With `--replace`. */
  forced: boolean;
  /** The resource's `metadata.name` in state, before. */
  nameInState?: string;
  preview: Result;
  report: Report;
  /** What the preview planned for the draft's resource. */
  action?: string;
  result: Result;
  wasKilled: boolean;
  writes: string[];
  /** A write has reached the server. */
  hasWritten: boolean;
  /** A bad value or a fault in the cluster keeps members from starting, or claims from growing. */
  mayTimeOut: boolean;
  quorumBreaches: string[];
  /** Only the model knows these two: the steps that cost a quorum, and whether no voter has the data any more. */
  lostQuorums: string[];
  losesEtcd: boolean;
  inside?: Inside;
  before: any[];
  after: any[];
}

export const timedOut = (result: Result) => /was not (ready|deleted) in time/.test(result.errors());
const successorOf = (object: any, objects: any[]) =>
  objects.find(({ metadata }) => metadata.uid === object.metadata.uid);
const isGone = (object: any, after: any[]) =>
  !object.metadata.deletionTimestamp &&
  (!successorOf(object, after) || !!successorOf(object, after).metadata.deletionTimestamp);

export function checkUpdate(update: Update, memory: Memory) {
  checkClaims(update, memory);
  for (const [name, breaches] of Object.entries(classBreaches(update, memory))) rule(name, breaches);
  checkOthers(update, memory);
  checkRestarts(update, memory);
  checkPlan(update);
  checkFailure(update, memory);
}

function checkClaims(update: Update, memory: Memory) {
  const { draft, report, action, before, after, result } = update;
  const name = objectNameOf(draft);
  // A create has no state, so only a warning in the report can say that it finishes a move.
  const warned = /The claims? ([^.]+) (?:is|are) replaced, and no data is lost/.exec(JSON.stringify(report));
  const replaced = [
    ...report.resources.flatMap(({ replacedClaims = [] }) => replacedClaims),
    ...(warned?.[1].split(/, | and /) ?? []),
  ];
  // A restore makes its claims anew, also where no member has ever served from them.
  const isEmpty = (claim: any) =>
    ownerNameOf(claim) === name &&
    [draft, ...memory.tried].some(({ values }) => values.restoreFrom) &&
    update.inside?.filled.includes(claim.metadata.name) === false;
  const deleted = before.filter(
    (one) => isClaim(one) && isGone(one, after) && !replaced.includes(one.metadata.name) && !isEmpty(one),
  );
  const isCounted = report.labels.includes("data-loss") && report.resources.some(announcesDeletion);
  const isAllCounted = report.resources.some(({ notes }) => /all of etcd's data|data is gone/.test(notes.join()));
  rule("data goes only as reported", [update.losesEtcd && !isAllCounted && "no voter has the data any more"]);
  rule(
    "data goes only as reported",
    deleted.map((claim) => !isCounted && `${labelOf(claim)} was deleted`),
  );

  const withdraws = (claim: any) =>
    action === "replace" && !deletesVolumes(draft) && ownerNameOf(claim) === update.nameInState;
  const consents = (claim: any) => memory.of(ownerNameOf(claim)).mayDelete && !withdraws(claim);
  rule(
    "data goes only with consent",
    deleted.map((claim) => !consents(claim) && `${labelOf(claim)} was deleted`),
  );

  const isRenamed = action === "replace" && update.nameInState !== name;
  const hasFailed = !result.ok && !update.wasKilled;
  rule(
    "data goes only once its replacement serves",
    deleted.map(
      (claim) => isRenamed && hasFailed && ownerNameOf(claim) === update.nameInState && `${labelOf(claim)} was deleted`,
    ),
  );

  const { lost, hasData } = memory.of(name);
  const hasLooked = update.refresh || action === "update";
  const isConfirmed = action === "replace" || draft.removed || update.nameInState !== name;
  if (lost === "all" && hasData && hasLooked && !isConfirmed) {
    rule("a loss is never a repair", [
      result.ok && "up succeeded on new, empty volumes",
      update.preview.ok && update.refresh && !report.labels.includes("data-loss") && "the report counts no data loss",
    ]);
  }
}

/** The gate also counts a consent, and a loss that has happened. Neither announces a deletion. */
const announcesDeletion = ({ dataLoss, notes }: Report["resources"][number]) =>
  dataLoss && notes.some((note) => /are deleted/.test(note));

/** For any command, also one that has no plan. */
export function checkBystanders(before: any[], after: any[]) {
  // Kubernetes writes annotations of its own on claims, and a discard notes its file on the claim that holds it.
  // A resumed discard needs that note, to know that this is still the claim with the file.
  const content = ({ metadata, status, ...rest }: any) =>
    canonical([
      rest,
      metadata.labels,
      metadata.ownerReferences,
      metadata.deletionTimestamp,
      /pulumi(?!-kube-storage\/last-discard)/.test(canonical(metadata.annotations ?? {})),
    ]);
  const isChanged = (object: any, now: any) => object !== now && (!now || content(object) !== content(now));
  rule(
    "bystanders are left alone",
    before.filter(isBystander).map((one) => isChanged(one, successorOf(one, after)) && `${labelOf(one)} changed`),
  );
}

function checkOthers({ draft, before, after }: Update, memory: Memory) {
  checkBystanders(before, after);
  const hasLabel = (object: any) => object.metadata.labels?.[THEIR_LABEL];
  const stripped = before.filter(
    (one) => hasLabel(one) && successorOf(one, after) && !hasLabel(successorOf(one, after)),
  );
  rule(
    "others' labels stay",
    stripped.map((object) => `${labelOf(object)} lost one`),
  );
  // One that has had our marks was adopted, by a run that then failed or was killed.
  const theirs = before.filter(
    (object) => memory.of(ownerNameOf(object)).theirs === object.metadata.uid && !object.metadata.annotations,
  );
  const isAdopted = (object: any) =>
    !draft.removed && draft.values.adopt && objectNameOf(draft) === object.metadata.name;
  const isTouched = (object: any) =>
    successorOf(object, after)?.metadata.resourceVersion !== object.metadata.resourceVersion;
  rule(
    "others' objects need adopt",
    theirs.map((object) => !isAdopted(object) && isTouched(object) && `${labelOf(object)} changed`),
  );
}

function checkRestarts({ report, before, after, refresh, quorumBreaches, lostQuorums }: Update, memory: Memory) {
  const has = (...effects: string[]) =>
    report.resources.some(({ fields }) => fields.some(({ effect }) => effects.includes(effect ?? "")));
  const stops =
    has("replace", "discard") ||
    report.resources.some(({ action, dataLoss }) => action === "delete" || (action === "replace" && dataLoss));
  if (stops) return;
  rule("one voter at a time", quorumBreaches);
  rule("no step costs the quorum", lostQuorums);
  // An update also mends the drift that it finds, which a plan without a refresh could not show.
  if (memory.isStale && !refresh) return;
  const said = report.resources
    .flatMap(({ notes, fields }) => [...notes, ...fields.map(({ path }) => path)])
    .join("\n");
  // An adoption lists its differences in a message, and `size` and `replicas` remove members.
  // A create or an adoption may restart members, because the report has no earlier inputs to compare with.
  const isPlanned =
    has("roll") ||
    /(?<!No member )restart|work to finish|claims are replaced|claim \S+ is replaced|^(size|replicas)$/m.test(said) ||
    report.resources.some(({ action }) => action === "adopt" || action === "create");
  const restarted = before.filter((object) => object.kind === "Pod" && isReady(object) && isGone(object, after));
  rule(
    "no restart outside the plan",
    restarted.map((pod) => !isPlanned && `${labelOf(pod)} was restarted`),
  );
}

function checkPlan({ preview, report, result, writes }: Update) {
  const [planned, done] = [preview.changes, result.changes];
  // A member that had only just started at the preview may have run long enough by the update.
  const isTimed = report.resources.some(({ notes }) => /to keep running/.test(notes.join()));
  const isUnplanned = Object.keys(result.ok && !isTimed ? { ...planned, ...done } : done).some(
    (name) => planned[name] !== done[name],
  );
  rule("an update does what was planned", [
    !preview.ok && result.ok && "the preview failed, and the update succeeded",
    preview.ok && isUnplanned && `planned ${JSON.stringify(planned)} and did ${JSON.stringify(done)}`,
    report.status === "no-changes" && writes.length > 0 && `nothing was planned, and it sent ${writes[0]}`,
    preview.ok === (report.status === "failed") && `the report's status is ${report.status}`,
  ]);
}

function checkFailure(update: Update, memory: Memory) {
  const { draft, preview, result, wasKilled, refresh, mayTimeOut } = update;
  if (wasKilled) return rule("a killed update fails", [result.ok && "it succeeded"]);
  rule(
    "errors are clear",
    [preview, result].map((run) => !run.ok && !run.errors() && "there is no error"),
  );
  const crash =
    /undefined|\[object|NaN|is not a function|is not iterable|is not defined|Cannot (read prop|find module)|endless loop|The model/;
  rule(
    "errors are clear",
    [preview, result].map((run) => crash.test(run.errors()) && run.errors()),
  );

  rule("an error names a step that was not just taken", [
    refresh && /Run `pulumi up --refresh`/.test(result.errors()) && result.errors(),
  ]);

  const isUndone =
    memory.applied && isSame(memory.applied, draft) && !memory.isDisturbed && !mayTimeOut && !memory.hasLostAnything;
  // `--replace` hides the state, so it cannot tell a claim that others have grown from a size that was lowered.
  const isBlind = update.forced && /asks for "\d+Gi", but the claim/.test(preview.errors());
  // A member that has run a later minor version cannot go back.
  const isUpgraded =
    /cannot go from 3\.7\S* to 3\.6/.test(preview.errors()) &&
    update.before.some(({ kind, spec }) => kind === "Pod" && spec.containers[0].image.includes(":v3.7"));
  // The engine has moved the state to the new name, so going back is another rename, and this one has no alias.
  const lacksAlias =
    !update.nameInState &&
    memory.tried.some(({ aliases }) => aliases.includes(draft.resource)) &&
    /add an alias/.test(preview.errors());
  rule("what was applied is never refused", [
    isUndone && !isBlind && !isUpgraded && !lacksAlias && !preview.ok && preview.errors(),
  ]);

  // A preview only warns of what the same program might put right, and of volumes that are lost.
  // It also only warns of a return to the Vitess operator's default image, which shows once the edit is written.
  const wasWarned =
    /fails before writing|`pulumi up` fails|only checked once the operator/.test(preview.warnings()) ||
    (memory.hasLostAnything && !draft.removed);
  // Only a pod can read a snapshot, and a preview starts none.
  const isBadFile = update.inside?.namesBadFile && /cannot restore .* Nothing was deleted/.test(result.errors());
  // Pulumi does not ask a provider about a planned delete.
  const isInUse = /cannot be deleted, because it has refuseDeleteInUse/.test(result.errors());
  // Only a running etcd can say that it has no such member any more.
  const isStopped = !update.before.some((one) => one.kind === "Pod" && ownerNameOf(one) === objectNameOf(draft));
  const findsRemoved =
    isStopped && memory.of(objectNameOf(draft)).hasRemovedMember && /was removed from etcd/.test(result.errors());
  const isExcused =
    findsRemoved ||
    isInUse ||
    wasWarned ||
    isBadFile ||
    (mayTimeOut && timedOut(result)) ||
    // The state records neither drift nor a killed run, so a preview without a refresh cannot foresee their effects.
    (memory.isStale && !refresh && !draft.removed);
  rule("a preview that passes can be applied", [preview.ok && !result.ok && !isExcused && result.errors()]);
}

/** After `memory` has learned of the update. `mustDelete` says for which names the claims had to go. */
export function checkSuccess(subject: Subject, update: Update, memory: Memory, mustDelete: (name?: string) => boolean) {
  const { draft, result } = update;
  const after = update.after.filter((object) => !memory.isAbandoned(object));
  const name = draft.removed ? undefined : objectNameOf(draft);
  for (const [, taken] of result.warnings().matchAll(/(h[-\w]*)" was not deleted: another run of this stack/g)) {
    memory.of(taken).isTakenByKilledRun = memory.of(taken).hasKilledReplace;
  }
  // The state has dropped the failed adoption whose marks these are, and the warning says how to take them back.
  for (const [, taken] of result.warnings().matchAll(/(h[-\w]*)" was not deleted, because \S+ declares it too/g)) {
    memory.of(taken).isUnrecorded = true;
    memory.isStale = memory.isDisturbed = true;
  }
  const isLeft = (object: any) => {
    const owner = ownerNameOf(object);
    if (isBystander(object) || isBackupClaim(object) || (name && owner === name)) return false;
    // State never learns of a killed create, so nothing can delete its objects, or the note of its swap.
    if (owner ? memory.of(owner).isUnrecorded : memory.hasUnrecorded) return false;
    // A replace that was killed after its last write looks like one that ended, so a delete can only warn.
    if (memory.of(owner).isTakenByKilledRun) return false;
    if (memory.of(owner).theirs === object.metadata.uid) return false;
    if (!owner) return isClass(object.kind) && (draft.removed || !memory.isStale);
    return !isClaim(object) || mustDelete(owner);
  };
  rule(
    "nothing is left behind",
    after.filter(isLeft).map((object) => `${labelOf(object)} is still there`),
  );
  if (!name || memory.isStale) return;
  rule("the live objects equal the program", differences(subject, draft, after, memory.strays));
  rule("the live objects equal the program", volumeDifferences(update));
  const { primary } = viewOf(subject, name, after);
  rule("others' labels stay", [
    memory.of(name).hasTheirLabel && !primary.metadata.labels?.[THEIR_LABEL] && `${labelOf(primary)} lost one`,
  ]);
}

export function checkSecrets(places: Record<string, string>) {
  for (const [place, text] of Object.entries(places)) {
    const found =
      SECRET.exec(text) ?? PRIVATE_KEY.exec(text) ?? (place === "the report" ? CREDENTIAL.exec(text) : null);
    rule("secrets stay secret", [
      !!found && `${place} has …${text.slice(Math.max(found.index - 80, 0), found.index + 20)}…`,
    ]);
  }
}

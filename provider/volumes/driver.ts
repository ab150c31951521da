// What the driver's resizer and the kubelet report in a claim's status. A change is done when they say so.

import type { Goal } from "../core/goal";
import { fail, type Next, wait } from "../core/step";
import type { Claim, ClaimSpec } from "../kube/objects";
import { hasUnknown } from "../util/json";
import { bytesOf } from "../util/quantity";
import { listed, quoted } from "../util/wording";
import { belowCapacity, isBound, requestOf, sizeOf, tooSmall } from "./claims";
import { ATTRIBUTES_CLASS } from "./fields";

/**
 * The resizer may not have seen a new class or a corrected name yet, and a kubelet may look late only by our clock. So
 * these stages have to last before they fail an update.
 */
const MAY_PASS: readonly OpenChange["stage"][] = ["lacksClass", "needsRemount"];
const PASSING_MS = 15_000;
const NO_RESIZER = "no resizer has taken the claim up";

/** A change that has not reached a bound claim's volume yet. */
export interface OpenChange {
  claim: Claim;
  change: "size" | "attributes";
  /** The size, or the name of the attributes class. */
  wanted: string;
  /**
   * - `inUse`: the driver grows a disk only offline, and the resizer does nothing while any pod names the claim.
   * - `awaitsMount`: the disk has grown, and the kubelet has yet to grow its file system.
   * - `needsRemount`: a pod has it mounted, and the kubelet has not done so in all its usual time.
   */
  stage: "working" | "inUse" | "awaitsMount" | "needsRemount" | "lacksClass" | "refused";
  /** The end of a sentence about the claim, with the driver's own words. */
  state: string;
}

type Condition = NonNullable<NonNullable<Claim["status"]>["conditions"]>[number];

function conditionsOf({ status }: Claim, types: readonly string[]): Condition[] {
  return (status?.conditions ?? []).filter(
    (condition) => condition.status === "True" && types.includes(condition.type),
  );
}

/** A driver answers with this code when it cannot grow what is attached or mounted. */
function isAboutUse({ message }: Condition): boolean {
  return message?.includes("code = FailedPrecondition") ?? false;
}

/** Since when the claim has waited for its file system to grow, in epoch milliseconds. */
export function awaitsMountSince(claim: Claim): number {
  return Date.parse(conditionsOf(claim, ["FileSystemResizePending"])[0]?.lastTransitionTime ?? "");
}

function openGrowth(claim: Claim, asked: ClaimSpec): OpenChange | undefined {
  const { spec, status } = claim;
  if (belowCapacity([claim], asked).length === 0) return undefined;
  const open = { claim, change: "size", wanted: sizeOf(asked) ?? "" } as const;
  if (requestOf(spec) < requestOf(asked))
    return { ...open, stage: "working", state: `asks for ${sizeOf(spec)}, not ${open.wanted}` };

  const step = status?.allocatedResourceStatuses?.storage;
  const nodeErrors = conditionsOf(claim, ["NodeResizeError"]).filter((condition) => !isAboutUse(condition));
  const isInUse =
    step === "ControllerResizeInProgress" && conditionsOf(claim, ["ControllerResizeError"]).some(isAboutUse);
  const isInfeasible = step === "ControllerResizeInfeasible" || step === "NodeResizeInfeasible";
  const awaitsMount =
    !isInfeasible && nodeErrors.length === 0 && conditionsOf(claim, ["FileSystemResizePending"]).length > 0;
  // The verdict on an earlier size stays in the status until the resizer has seen the new request.
  const tried = bytesOf(status?.allocatedResources?.storage ?? sizeOf(spec));
  const isRefused = isInfeasible && [tried, requestOf(spec)].every((size) => size === requestOf(asked));
  const said = awaitsMount
    ? [
        "FileSystemResizePending: the disk has grown, and if its file system does not follow, delete the pods one at a time",
      ]
    : conditionsOf(claim, ["Resizing", "ControllerResizeError", "NodeResizeError"]).map(({ type, message }) =>
        message ? `${type}: ${message}` : type,
      );
  const detail =
    [...said, ...(step ? [step] : [])].join("; ") ||
    `${NO_RESIZER}: check that the driver can expand volumes, and that its csi-resizer runs`;
  return {
    ...open,
    stage: isRefused ? "refused" : isInUse ? "inUse" : awaitsMount ? "awaitsMount" : "working",
    state: `has ${status?.capacity?.storage} of ${open.wanted} (${detail})`,
  };
}

function openSwitch(claim: Claim, asked: ClaimSpec): OpenChange | undefined {
  const wanted = asked[ATTRIBUTES_CLASS];
  if (!wanted || hasUnknown(wanted) || !isBound(claim)) return undefined;
  const { currentVolumeAttributesClassName: current, modifyVolumeStatus: modifying } = claim.status ?? {};
  const open = (stage: OpenChange["stage"], detail: string): OpenChange => ({
    claim,
    change: "attributes",
    wanted,
    stage,
    state: `does not have the attributes class ${quoted(wanted)} (${detail})`,
  });
  if (claim.spec[ATTRIBUTES_CLASS] !== wanted) return open("working", "it does not ask for it");
  // A switch to another class that is in progress may still take effect.
  if (current === wanted && modifying?.status !== "InProgress") return undefined;
  if (!modifying)
    return open("working", `${NO_RESIZER}: check that the driver can modify volumes, and that its csi-resizer runs`);
  if (modifying.status === "Pending") return open("lacksClass", "Pending: the resizer finds no such class");
  const errors = conditionsOf(claim, ["ModifyVolumeError"]).flatMap(({ message }) => message ?? []);
  const isRefused = modifying.status === "Infeasible" && modifying.targetVolumeAttributesClassName === wanted;
  return open(isRefused ? "refused" : "working", [modifying.status, ...errors].join(": "));
}

export function openChanges(claims: readonly Claim[], asked: ClaimSpec): OpenChange[] {
  return claims.flatMap((claim) => [openGrowth(claim, asked) ?? [], openSwitch(claim, asked) ?? []].flat());
}

/** Whether waiting is of no use. */
export function hasFailed({ stage }: OpenChange): boolean {
  return stage !== "working" && stage !== "awaitsMount";
}

/** What keeps a claim from being as asked, as the end of a sentence about it. */
export function claimState(claim: Claim | undefined, asked: ClaimSpec): string | undefined {
  if (!claim) return "does not exist";
  if (isBound(claim)) return listed(openChanges([claim], asked).map(({ state }) => state)) || undefined;
  if (tooSmall([claim], asked).length > 0) return `asks for ${sizeOf(claim.spec)}, not ${sizeOf(asked)}`;
  return `is ${claim.status?.phase ?? "Pending"}`;
}

/** One phrase for each kind of change. It has none of the driver's words, so it may go into state. */
export function summarise(changes: readonly OpenChange[]): string[] {
  const phrases = changes.map(({ change, wanted }) => {
    const alike = changes.filter((other) => other.change === change && other.wanted === wanted);
    const names = listed(alike.map(({ claim }) => claim.metadata.name));
    const has = alike.length > 1 ? "have" : "has";
    return `${names} ${has} yet to ${change === "size" ? "grow to" : "get the attributes class"} ${wanted}`;
  });
  return [...new Set(phrases)];
}

/** `statefulSet` is the name of the one that has the claim, if that is known. */
export function howToGrowOffline(namespace: string | undefined, statefulSet = "NAME"): string {
  return `This driver grows a volume only while no pod names its claim, and a deleted pod comes back too soon. Stop the pods with \`kubectl scale statefulset ${statefulSet} --replicas=0 -n ${namespace}\`, or, if an operator runs them, stop that and delete them. Start them again once the claims have the condition FileSystemResizePending, which can take five minutes.`;
}

function wayOut({ target, table }: Goal, { claim, change, wanted, stage }: OpenChange): string {
  if (stage === "inUse") {
    const canMove = table.fields.some(({ path }) => path === "allowVolumeMigration");
    const move = canMove ? " Or keep serving, and move to another class with allowVolumeMigration: true." : "";
    return `${howToGrowOffline(target.namespace, target.name)} Then run again.${move}`;
  }
  if (stage === "needsRemount")
    return "Their file systems grow when they are mounted again. Delete the pods one at a time, and run again.";
  if (stage === "lacksClass") return `Create the VolumeAttributesClass ${quoted(wanted)}, or name another.`;
  if (change === "attributes") return `Declare a ${ATTRIBUTES_CLASS} that the driver accepts, or undo the edit.`;
  // Once the disk has grown, a smaller request changes nothing.
  return claim.status?.allocatedResourceStatuses?.storage === "NodeResizeInfeasible"
    ? "Fix the cause on the node and run again, or undo the edit."
    : "Declare a size that the driver can give, or undo the edit.";
}

export function explainFailures(goal: Goal, changes: readonly OpenChange[]): string | undefined {
  const failed = changes.filter(hasFailed);
  if (failed.length === 0) return undefined;
  return [
    `${goal.label}: the driver cannot change its volumes.`,
    ...failed.map(({ claim, state }) => `  - claim ${claim.metadata.name} ${state}`),
    ...new Set(failed.map((change) => wayOut(goal, change))),
  ].join("\n");
}

export function failOnRefusal(goal: Goal, changes: readonly OpenChange[]): Next | undefined {
  const reason = explainFailures(goal, changes);
  if (!reason) return undefined;
  if (changes.some((change) => hasFailed(change) && !MAY_PASS.includes(change.stage))) return fail(reason);
  const status = summarise(changes.filter(hasFailed)).join(", ");
  return { ...fail(reason), status, hold: { milliseconds: PASSING_MS, state: status } };
}

/** Waits for these changes, and fails as soon as the driver refuses one. */
export function awaitDriver(goal: Goal, changes: readonly OpenChange[]): Next | undefined {
  return failOnRefusal(goal, changes) ?? (changes.length > 0 ? wait(summarise(changes).join(", ")) : undefined);
}

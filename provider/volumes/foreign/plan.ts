// Whether the claims may change, and what the user is told.

import type { Goal } from "../../core/goal";
import { namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, info, isRefused, type Plan, refusal, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { classNameOf } from "../../kube/objects";
import { bytesOf, formatBytes } from "../../util/quantity";
import { count, listed, quoted, someOf } from "../../util/wording";
import { capacityOf, effectiveSpec, isBound, requestOf, sizeOf, tooSmall } from "../claims";
import { observeDisks } from "../disks";
import { ATTRIBUTES_CLASS } from "../fields";
import type { MoveOrder } from "../move/live";
import { type MovePlan, type MoveSurroundings, NOTHING_MOVES, planMoves } from "../move/plan";
import { checkAttributesClass } from "../provisioning";
import { CHECKING_QUOTAS, checkQuotas } from "../quota";
import { checkExpansion, resizingDryRuns } from "../resize";
import { observeStorage } from "../surroundings";
import {
  allowsMoves,
  type ClaimsLive,
  hasOtherClass,
  isTooLarge,
  lacksAttributes,
  otherClassOf,
  pathOf,
  settingIn,
  type Volumes,
} from "./declared";
import { labelling } from "./steps";

export interface ClaimsPlan extends Plan {
  move: MovePlan;
  /** Why the operation fails once it has put an interrupted move in order. */
  refusedWith?: string;
}

export async function observeSurroundings(
  cluster: ClusterReader,
  goal: Goal,
  volumes: readonly Volumes[],
): Promise<MoveSurroundings> {
  const moving = volumes.flatMap((one) => one.moving);
  const grows = volumes.some(({ bound, asked }) => tooSmall(bound, asked).length > 0);
  const changesClass = volumes.some(({ template, asked }) => template && hasOtherClass(template, asked));
  const asked = {
    storageClassName: volumes.map((one) => one.asked.storageClassName).find(Boolean),
    [ATTRIBUTES_CLASS]: [...volumes.map((one) => one.asked), ...moving.map(({ spec }) => spec)]
      .map((spec) => spec[ATTRIBUTES_CLASS])
      .find(Boolean),
  };
  const needs = { namespace: goal.target.namespace, provisions: moving.length > 0 || changesClass, grows };
  return {
    ...(await observeStorage(cluster, asked, needs)),
    disks: await observeDisks(cluster.api, allowsMoves(goal) ? moving : []),
  };
}

/** `own` is what the resource's plan has beyond its claims. */
export function planClaims(
  goal: Goal,
  live: ClaimsLive,
  volumes: readonly Volumes[],
  order: MoveOrder,
  storage: MoveSurroundings,
  own: Plan,
): ClaimsPlan {
  const refusals = [...own.findings, ...volumes.flatMap((one) => checkChange(goal, one))].filter((one) =>
    isRefused([one]),
  );
  const whole =
    refusals.length > 0
      ? { findings: refusals, move: NOTHING_MOVES }
      : planChanges(goal, live, volumes, order, storage, own);
  if (live.moves.open.length === 0) return whole;

  // Nothing may keep an interrupted move from being put in order, because its pods may be unable to start.
  const names = listed(live.moves.open.map(({ name }) => name));
  const resumes = warning(
    `${goal.label}: an earlier update stopped while it moved ${names}. This one finishes that if it can and the program still asks for it, and otherwise keeps the old volume. To finish it, the pods stop briefly.`,
  );
  const against = whole.findings.filter(
    (one) => one.severity === "refusal" || (one.severity === "obstacle" && !one.passing),
  );
  if (against.length === 0) return { ...whole, findings: [resumes, ...whole.findings] };
  const refusedWith = against.map(({ text }) => text).join("\n");
  const { deletes, needs } = planMoves(goal, live.moves, { ...order, due: [] }, storage);
  return {
    findings: [resumes, warning(`The update then fails before writing anything else: ${refusedWith}`)],
    deletes,
    needs,
    move: NOTHING_MOVES,
    refusedWith,
  };
}

function planChanges(
  goal: Goal,
  live: ClaimsLive,
  volumes: readonly Volumes[],
  order: MoveOrder,
  storage: MoveSurroundings,
  own: Plan,
): ClaimsPlan {
  const small = volumes.flatMap(({ asked, bound }) =>
    tooSmall(bound, asked).map((claim) => ({ spec: effectiveSpec(claim), asked })),
  );
  const grown = small.map(({ spec, asked }) => ({ ...spec, resources: asked.resources }));
  const moves = planMoves(goal, live.moves, order, storage);
  return {
    move: allowsMoves(goal) ? moves.move : NOTHING_MOVES,
    deletes: moves.deletes,
    findings: [
      ...volumes.flatMap((one) => [
        ...explainClaims(goal, one),
        ...checkExpansion(goal, one.bound, one.asked, storage),
        ...one.bound
          .slice(0, 1)
          .flatMap((claim) =>
            checkAttributesClass(goal, { ...one.asked, storageClassName: classNameOf(claim) }, storage),
          ),
      ]),
      ...checkQuotas(
        goal,
        small.map(({ spec }) => spec),
        grown,
        storage.quotas,
      ),
      ...moves.findings,
      ...own.findings,
    ],
    dryRuns: [
      ...volumes.flatMap((one) => [
        ...resizingDryRuns(one.bound, one.asked, one.switching, storage),
        ...labelling(one),
      ]),
      ...moves.dryRuns,
      ...(own.dryRuns ?? []),
    ],
    dryRunsFirst: true,
    needs: [...new Set([...(own.needs ?? []), ...(small.length > 0 ? [CHECKING_QUOTAS] : []), ...moves.needs])],
  };
}

function ascending(a: bigint, b: bigint): number {
  return Number(a - b);
}

/** The smallest size that is accepted without a move, if the asked one is not. */
function leastSize({ applied }: Goal, volumes: Volumes): bigint | undefined {
  const { asked, moving, shrinks, templateSize = 0n } = volumes;
  const size = requestOf(asked);
  const large = moving.filter((claim) => isTooLarge(volumes, claim));
  if (!shrinks || (large.length === 0 && templateSize <= size)) return undefined;
  const largest = large.map(capacityOf).sort(ascending).at(-1) ?? 0n;
  const before = bytesOf(settingIn(applied?.values, "storage", volumes));
  // The applied size is accepted however large the volumes are, and so is the template's unless it lowers that.
  if (size >= before) return templateSize > size ? templateSize : largest;
  return [templateSize, largest < before ? largest : before].sort(ascending).at(-1);
}

export function checkChange(goal: Goal, volumes: Volumes): Finding[] {
  const { asked, claims, moving } = volumes;
  const etcds = namesOf(claims.filter(tokenOn));
  if (etcds.length > 0 && volumes.key === undefined)
    return [refusal(`${goal.label}: ${someOf(etcds)} belongs to an etcd of this package. Change it in that resource.`)];
  if (allowsMoves(goal)) return [];
  const [other] = moving.filter((claim) => hasOtherClass(claim, asked));
  const least = leastSize(goal, volumes);
  const orMove = "set allowVolumeMigration: true, which moves the data to new volumes and stops each pod briefly";
  return [
    ...(least
      ? [`${pathOf("storage", volumes)}: volumes cannot shrink. Declare ${formatBytes(least)} or more, or ${orMove}.`]
      : []),
    ...(other
      ? [
          `${pathOf("storageClassName", volumes)}: ${other.metadata.name} has the class ${quoted(otherClassOf(other, asked) ?? "")}, and a claim cannot change its class. Declare that one, or ${orMove}.`,
        ]
      : []),
  ].map(refusal);
}

function explainClaims({ label }: Goal, { asked, claims, bound }: Volumes): Finding[] {
  const growing = namesOf(tooSmall(bound, asked));
  const unbound = claims.filter((claim) => !isBound(claim));
  const misplaced = unbound.filter((claim) => hasOtherClass(claim, asked));
  const waiting = unbound.filter(
    (claim) =>
      !misplaced.includes(claim) && (tooSmall([claim], asked).length > 0 || lacksAttributes(claim.spec, asked)),
  );
  return [
    growing.length > 0 &&
      info(`${label} grows ${count(growing.length, "claim")} to ${sizeOf(asked)}: ${listed(growing)}.`),
    waiting.length > 0 &&
      warning(
        `${label}: Kubernetes only changes bound claims, and ${listed(namesOf(waiting))} is not bound. Once it is, \`pulumi up --refresh\` changes it.`,
      ),
    misplaced.length > 0 &&
      warning(
        `${label}: ${listed(namesOf(misplaced))} is not bound, so it has nothing to move. Delete it once its owner has the new class.`,
      ),
  ].filter((finding) => finding !== false);
}

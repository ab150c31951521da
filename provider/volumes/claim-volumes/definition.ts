import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import { isStanding, named } from "../../core/objects";
import { type Finding, obstacle, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { selectsLabels } from "../../core/selector";
import { CLAIMS, type Claim, PODS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { type ClaimsLive, isMoveDue, moveOrderOf, type Volumes, volumesIn } from "../foreign/declared";
import { RECOVERY } from "../foreign/definition";
import { impactOnClaims } from "../foreign/impact";
import { type ClaimsPlan, observeSurroundings, planClaims } from "../foreign/plan";
import { readClaims } from "../foreign/read";
import { changeClaims, conclude, explainWait } from "../foreign/steps";
import { observeMoves, partsOf } from "../move/live";
import type { MoveSurroundings } from "../move/plan";
import { isOfMove } from "../move/record";
import { CLAIM_VOLUMES, type ClaimChoice } from "./fields";

export const claimVolumes: ResourceDefinition<ClaimsLive, MoveSurroundings, ClaimsPlan> = {
  ...RECOVERY,
  table: CLAIM_VOLUMES,
  primaryType: CLAIMS,
  impact: (edit) =>
    edit.wanted ? impactOnClaims(edit) : { notes: ["The claims and their volumes stay as they are."] },
  observe,
  observeSurroundings: (cluster, goal, live) => observeSurroundings(cluster, goal, volumesOf(goal, live)),
  plan(goal, live, storage) {
    const volumes = volumesOf(goal, live);
    return planClaims(goal, live, volumes, moveOrderOf(volumes), storage, { findings: checkPresence(goal, live) });
  },
  next(goal, live, plan) {
    const volumes = volumesOf(goal, live);
    return changeClaims(goal, live, volumes, moveOrderOf(volumes), plan) ?? conclude(goal, live, volumes);
  },
  read(goal, live) {
    const absence = goal.intent === "create" ? [] : describeAbsence(goal, live);
    return { ...readClaims(goal, live, volumesOf(goal, live), absence), uid: live.claims[0]?.metadata.uid ?? "" };
  },
  primary: ({ claims }) => claims[0],
  objects: ({ claims, moves }) => [...claims, ...moves.open.flatMap(partsOf)],
  explainWait: (cluster, goal, live) => explainWait(cluster, live, volumesOf(goal, live)),
};

function chooses({ values }: Goal, claim: Claim): boolean {
  const { names, selector } = values.claims as ClaimChoice;
  if (isOfMove(claim)) return false;
  return selector ? selectsLabels(selector, claim.metadata.labels) : Boolean(names?.includes(claim.metadata.name));
}

/** A delete asks nothing of the claims. */
function volumesOf(goal: Goal, { claims }: Pick<ClaimsLive, "claims">): Volumes[] {
  return goal.intent === "delete" ? [] : [volumesIn(goal, claims, { includes: (claim) => chooses(goal, claim) })];
}

async function observe(cluster: ClusterReader, goal: Goal): Promise<ClaimsLive> {
  const { namespace } = goal.target;
  const all = await cluster.api.list(CLAIMS, { namespace });
  const claims = all.filter((claim) => chooses(goal, claim));
  const moves = await observeMoves(cluster, goal, all, isMoveDue(goal, volumesOf(goal, { claims })));
  const pods = moves.pods.length > 0 ? moves.pods : await cluster.api.list(PODS, { namespace });
  return { at: cluster.now(), claims, pods, moves };
}

function describeAbsence({ values }: Goal, { claims, moves }: ClaimsLive): string[] {
  const { names } = values.claims as ClaimChoice;
  const isThere = (name: string): boolean =>
    isStanding(named(claims, name)) || moves.open.some((move) => move.name === name);
  if (!names) return claims.length + moves.open.length > 0 ? [] : ["no claim has those labels"];
  const missing = names.filter((name) => !isThere(name));
  return missing.length > 0 ? [`there is no claim ${listed(missing, "or")}`] : [];
}

/** A new resource may come before its claims, as it does when a Helm release depends on it. */
function checkPresence(goal: Goal, live: ClaimsLive): Finding[] {
  const { label, intent, owner } = goal;
  return (intent === "delete" ? [] : describeAbsence(goal, live)).map((absence) =>
    intent === "create"
      ? warning(`${label}: ${absence} yet. Give the owner the same settings. A refresh shows drift until then.`)
      : obstacle(
          `${label}: ${absence}. Correct claims, or remove this resource. If this program creates the claims afterwards, run \`pulumi up --replace\` with the URN ${owner.resource}.`,
        ),
  );
}

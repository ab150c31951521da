// The moves that are under way in a namespace, and the stage that each one's objects show.

import { companionOwner } from "../../core/companion";
import type { Goal } from "../../core/goal";
import { type ApiType, isStanding, type KubeObject, named } from "../../core/objects";
import { isAdoption, type Marked, ownershipOf } from "../../core/ownership";
import { type ClusterReader, getEach } from "../../core/reader";
import { ifPermitted } from "../../kube/errors";
import {
  BUDGETS,
  type Budget,
  type Claim,
  type ClaimSpec,
  NAMESPACES,
  PODS,
  type Pod,
  type PodTemplate,
  VOLUMES,
  type Volume,
} from "../../kube/objects";
import { CLAIM_MARK, isKept, isOfMove, MOVE_LABEL, type MoveRecord, moveIdOf, recordOn } from "./record";
import { type CopyReport, reportOf } from "./report";

/** The ends of the names of a move's objects. */
export const PARTS = { target: "new", source: "old", copier: "copy", scout: "scout" } as const;

export const CONTAINER = "copy";

/** What a resource wants moved. */
export interface MoveOrder {
  /** The bound claims that have to move. */
  due: Claim[];
  /** The class, size and attributes class that a claim is to get by a move, if it has to move. */
  destinationOf(claim: Claim): ClaimSpec | undefined;
  /** The workload's pods as they would be made, for a claim that none uses now. */
  template?: PodTemplate;
  /** The pods that the workload is known to want, whether or not they exist. */
  replicas: string[];
}

export interface Move {
  id: string;
  name: string;
  /** Whichever claim has that name now. */
  claim?: Claim;
  record?: MoveRecord;
  oldVolume?: Volume;
  /** Only once the record names it. */
  newVolume?: Volume;
  /** The claim that the new volume is made and filled under. */
  target?: Claim;
  /** The claim that the old volume is read under, if its access mode admits only one pod. */
  source?: Claim;
  copier?: Pod;
  /** For such a volume: a pod that mounts only the target, so that the disk and the image are there before the stop. */
  scout?: Pod;
  report?: CopyReport;
  /** The claim cannot be created again, because its namespace has been deleted. Only a delete looks. */
  isHomeless?: boolean;
}

export interface Moves {
  /** This resource's moves. */
  open: Move[];
  /** The ownership marks on other resources' moves, by claim. */
  others: Map<string, Marked>;
  /** The volumes that finished moves have left in this namespace. */
  kept: Volume[];
  /** These two are read only while there is something to move. The pods of moves are not among them. */
  pods: Pod[];
  budgets: Budget[];
  /** The parts of moves that are being deleted. */
  leaving: KubeObject[];
}

export const NO_MOVES: Moves = { open: [], others: new Map(), kept: [], pods: [], budgets: [], leaving: [] };

/** `claims` holds all of the namespace. The pods are read after them, so that none can slip in before a fence. */
export async function observeMoves(
  { api }: ClusterReader,
  goal: Goal,
  claims: readonly Claim[],
  isDue: boolean,
): Promise<Moves> {
  const { namespace } = goal.target;
  const volumes = await api.list(VOLUMES, { labelSelector: `${MOVE_LABEL}=${namespace}` });
  const kept = volumes.filter(isKept);
  const recorded = volumes.filter(recordOn);
  if (!isDue && recorded.length === 0 && !claims.some(isOfMove)) return { ...NO_MOVES, kept };

  const [pods, budgets] = await Promise.all([
    api.list(PODS, { namespace }),
    isDue ? api.list(BUDGETS as ApiType as ApiType<Budget>, { namespace }) : [],
  ]);
  const parts = [...claims, ...pods].filter(isOfMove);
  const traces = [
    ...parts.filter(isStanding).map(traceOfPart),
    ...recorded.flatMap((volume) => traceOfRecord(volume) ?? []),
  ];
  const isOwn = ({ marked }: Trace): boolean => !isAdoption(ownershipOf(marked, companionOwner(goal)));
  const own = new Map(traces.filter(isOwn).map((trace) => [trace.id, trace]));
  const open = [...own.values()].map(async ({ id, name, volume }): Promise<Move> => {
    const part = <T extends KubeObject>(among: readonly T[], end: string): T | undefined =>
      named(among.filter(isOfMove).filter(isStanding), `${id}-${end}`);
    const [claim, record, copier] = [named(claims, name), volume && recordOn(volume), part(pods, PARTS.copier)];
    const [[oldVolume], [newVolume], log] = await Promise.all([
      volume ? [volume] : getEach(api, VOLUMES, undefined, [claim?.spec.volumeName ?? []].flat()),
      getEach(api, VOLUMES, undefined, [record?.copy?.volumeName ?? []].flat()),
      copier?.status?.phase === "Running" && !record?.copy && goal.intent !== "refresh"
        ? api.readLog(copier, { container: CONTAINER, tailLines: "1" })
        : undefined,
    ]);
    const home = async (): Promise<boolean> => !isStanding(await api.get(NAMESPACES, { name: namespace ?? "" }));
    const isHomeless = goal.intent === "delete" && !claim ? await ifPermitted(home()) : undefined;
    const report = copier && reportOf(copier, typeof log === "object" ? log.text : undefined);
    const [target, source] = [part(claims, PARTS.target), part(claims, PARTS.source)];
    return {
      id,
      name,
      claim,
      record,
      oldVolume,
      newVolume,
      target,
      source,
      copier,
      scout: part(pods, PARTS.scout),
      report,
      isHomeless,
    };
  });
  return {
    open: await Promise.all(open),
    others: new Map(traces.filter((trace) => !isOwn(trace)).map(({ name, marked }) => [name, marked])),
    kept,
    pods: pods.filter((pod) => !isOfMove(pod)),
    budgets,
    leaving: parts.filter((part) => !isStanding(part)),
  };
}

interface Trace {
  id: string;
  name: string;
  marked: Marked;
  volume?: Volume;
}

function traceOfPart(part: KubeObject): Trace {
  const { labels, annotations } = part.metadata;
  return { id: labels?.[MOVE_LABEL] ?? "", name: annotations?.[CLAIM_MARK] ?? "", marked: part };
}

function traceOfRecord(volume: Volume): Trace | undefined {
  const { claim, marks } = recordOn(volume) ?? {};
  return (
    claim && { id: moveIdOf(claim), name: claim.metadata.name, marked: { metadata: { annotations: marks } }, volume }
  );
}

/** The claim that the move set out from, while it still exists. */
export function originalOf({ id, claim, record }: Move): Claim | undefined {
  const isSame = record ? record.claim.metadata.uid === claim?.metadata.uid : claim && moveIdOf(claim) === id;
  return isSame ? claim : undefined;
}

/**
 * Whether the original claim has been deleted. That is the fence: Kubernetes starts no pod on a claim that is being
 * deleted, whoever asks for one, and our finalizer keeps its name taken.
 */
export function isFenced(move: Move): boolean {
  return move.record !== undefined && !isStanding(originalOf(move));
}

/**
 * The volume that a later claim of that name has been bound to. A pod may have written to it since, so from then on
 * it is the only one that counts.
 */
export function volumeInUse({ name, claim, record, oldVolume, newVolume }: Move): Volume | undefined {
  const taken = [oldVolume ?? [], newVolume ?? []].flat().filter(({ spec: { claimRef } }) => {
    return claimRef?.name === name && claimRef.uid && claimRef.uid !== record?.claim.metadata.uid;
  });
  return record && (taken.find(({ spec }) => spec.claimRef?.uid === claim?.metadata.uid) ?? taken[0]);
}

/** Whether no pod can start on the claim until the move goes on. */
export function isBlocking(move: Move): boolean {
  return isFenced(move) && !volumeInUse(move) && !move.isHomeless;
}

export function partsOf({ target, source, copier, scout }: Move): KubeObject[] {
  return [target, source, copier, scout].flatMap((part) => part ?? []);
}

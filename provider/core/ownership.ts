// Who may write to an object, and who may delete it.

import { filterEntries, type StringMap } from "../util/json";
import { quoted } from "../util/wording";
import { type Finding, warning } from "./plan";

/**
 * The prefix of every annotation that this package writes, which the code calls marks. The keys are a stored format.
 */
export const MARK_PREFIX = "pulumi-kube-storage/";
const STACK_MARK = `${MARK_PREFIX}stack`;
const BACKEND_MARK = `${MARK_PREFIX}backend`;
export const RESOURCE_MARK = `${MARK_PREFIX}resource`;
const TOKEN_MARK = `${MARK_PREFIX}token`;
export const REPLACEMENT_MARK = `${MARK_PREFIX}replacement`;

export interface Owner {
  /** `organization/project/stack`. */
  stack: string;
  /** A digest of the state backend's URL, because two backends can have a stack of the same name. */
  backend?: string;
  /** The resource's URN. */
  resource: string;
  /** The URNs that it had before. */
  aliases?: string[];
  /** Each create gets a new token, so the delete that follows a replace finds no object with the old one. */
  token: string;
  /** The token and the UID in state. Undefined for a resource that is not in state yet. */
  stored?: { token: string; uid: string };
  adopt?: boolean | "force";
  /**
   * The resource's `volumeRetention`, set only for the create half of a replace. The objects carry it until that create
   * ends, so that the delete of the old resource can still remove them after a kill.
   */
  replacement?: string;
}

export interface Marked {
  metadata: { uid?: string; annotations?: StringMap };
}

export type Ownership =
  | "ours"
  /** Marked by a create of this same resource that state does not know of: one that was killed, or a `--replace`. */
  | "unrecorded"
  | "unmarked"
  /** Marked by another resource of this stack. */
  | "sibling"
  | "foreign";

/** An object's annotations, with the owner's marks in place of any others. */
export function withMarks(annotations: StringMap | undefined, owner: Owner): StringMap {
  const { stack, backend, resource, token, replacement } = owner;
  const takesOver = annotations?.[TOKEN_MARK] !== token;
  return {
    ...filterEntries(annotations, (key) => key !== BACKEND_MARK && !(takesOver && key === REPLACEMENT_MARK)),
    ...(takesOver && replacement && { [REPLACEMENT_MARK]: replacement }),
    ...(backend && { [BACKEND_MARK]: backend }),
    [STACK_MARK]: stack,
    [RESOURCE_MARK]: resource,
    [TOKEN_MARK]: token,
  };
}

export function isMark(key: string): boolean {
  return key.startsWith(MARK_PREFIX);
}

export function tokenOn(object: Marked): string | undefined {
  return object.metadata.annotations?.[TOKEN_MARK];
}

export function stackOn(object: Marked): string | undefined {
  return object.metadata.annotations?.[STACK_MARK];
}

export function ownershipOf(object: Marked, owner: Owner): Ownership {
  const token = tokenOn(object);
  const { stored } = owner;
  // `kubectl replace` strips the marks but keeps the UID.
  if (token === undefined) return stored && stored.uid === object.metadata.uid ? "ours" : "unmarked";
  if (token === owner.token || token === stored?.token) return "ours";
  if (stackOn(object) !== owner.stack || isFromOtherBackend(object, owner)) return "foreign";
  const resource = object.metadata.annotations?.[RESOURCE_MARK];
  return [owner.resource, ...(owner.aliases ?? [])].some((urn) => urn === resource) ? "unrecorded" : "sibling";
}

function isFromOtherBackend(object: Marked, { backend }: Owner): boolean {
  const marked = object.metadata.annotations?.[BACKEND_MARK];
  return marked !== undefined && backend !== undefined && marked !== backend;
}

export function isAdoption(ownership: Ownership): boolean {
  return ownership !== "ours" && ownership !== "unrecorded";
}

function otherStack(object: Marked, owner: Owner): string {
  return `the stack ${quoted(stackOn(object) ?? "")}${isFromOtherBackend(object, owner) ? " of another backend" : ""}`;
}

/** Why the owner may not write to the object, which `label` names. Undefined if it may. */
export function whyNotWritable(label: string, object: Marked, owner: Owner): string | undefined {
  const ownership = ownershipOf(object, owner);
  if (ownership === "foreign" && owner.adopt !== "force") {
    return `${label} is managed by ${otherStack(object, owner)}. Set adopt: "force" to take it from that stack, or choose another name.`;
  }
  if (ownership === "sibling" && !owner.adopt) {
    return `${label} already exists and belongs to another resource of this stack, ${object.metadata.annotations?.[RESOURCE_MARK]}. If you renamed that resource, add an alias or set adopt: true. Otherwise choose another name.`;
  }
  if (ownership === "unmarked" && !owner.adopt) {
    return `${label} already exists and this stack does not manage it. Set adopt: true to take it over, or choose another name.`;
  }
  return undefined;
}

/** An object from state format 1 has no backend annotation, so it may belong to a stack in another backend. */
export function warnOfUnknownBackend(label: string, object: Marked, owner: Owner): Finding[] {
  if (ownershipOf(object, owner) !== "unrecorded") return [];
  if (owner.backend && object.metadata.annotations?.[BACKEND_MARK]) return [];
  return [
    warning(
      `${label} exists and is taken over, because it is marked for a stack named ${quoted(owner.stack)}. If another backend has a stack of that name, stop here: the object may be its own.`,
    ),
  ];
}

/** Why a refresh should leave work for the next update, if the object no longer carries the stored token. */
export function lostMarks(object: Marked, owner: Owner): string | undefined {
  if (tokenOn(object) === owner.token) return undefined;
  return ownershipOf(object, owner) === "foreign"
    ? `taken over by ${otherStack(object, owner)}`
    : "no longer carries this resource's ownership marks";
}

/** Says why a delete did nothing. A successor in the same stack is the normal end of a replace. */
export function explainLeftAlone(label: string, object: Marked, owner: Owner, successor?: string): Finding[] {
  // After `pulumi stack rename`, the old resource still has the old name of the stack that its successor is in.
  const isSuccessors = successor !== undefined && object.metadata.annotations?.[RESOURCE_MARK] === successor;
  if (isSuccessors && !isFromOtherBackend(object, owner) && successor !== owner.resource) return [];
  const ownership = ownershipOf(object, owner);
  if (ownership === "foreign")
    return [warning(`${label} was not deleted: ${otherStack(object, owner)} has taken it over.`)];
  if (ownership === "unmarked") return [warning(`${label} was not deleted: somebody else has re-created it.`)];
  const taken = `${label} was not deleted: another run of this stack has taken it over. If that run was killed, declare the resource again, run \`pulumi up\`, and then remove it.`;
  return successor ? [] : [warning(taken)];
}

/**
 * When a user undoes a failed adoption, Pulumi deletes the adopting resource although the former owner wants the
 * object.
 */
export function explainStillDeclared(label: string, successor: string): Finding[] {
  return [
    warning(
      `${label} was not deleted, because ${successor} declares it too. Give that resource adopt: true, and run \`pulumi up --refresh\`.`,
    ),
  ];
}

/** Refuses a delete whose object another resource was to take over in this very update. */
export function successorFailed(label: string, successor: string): string {
  return `${label} was not deleted, because ${successor} is to take it over and has not done so. Fix that resource's error, and run again.`;
}

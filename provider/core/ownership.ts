import type { StringMap } from "../util/json";
import { quoted } from "../util/wording";
import { Refusal } from "./fault";

/** Every annotation that this package writes starts so. The keys are a stored format. */
export const MARK_PREFIX = "pulumi-kube-storage/";
const STACK_MARK = `${MARK_PREFIX}stack`;
const RESOURCE_MARK = `${MARK_PREFIX}resource`;
const TOKEN_MARK = `${MARK_PREFIX}token`;

/** The stack and URN that a resource had when it was created. Aliases and stack renames do not move it. */
export interface Owner {
  stack: string;
  resource: string;
}

/** Who is asking. Each create draws a fresh token, so the delete of a replaced resource finds its own token gone. */
export interface Claimant extends Owner {
  token: string;
  /** Set for a resource that is in state. `check` sees no outputs, so it may know neither part. */
  stored?: { token?: string; uid?: string };
  adopt?: boolean | "force";
}

export interface Marked {
  metadata: { uid?: string; annotations?: StringMap };
}

export type Standing =
  | "ours"
  /** Written by a create of this same resource that state does not know of: one that was killed, or a `--replace`. */
  | "reborn"
  | "unmarked"
  /** Belongs to another resource of this stack. */
  | "sibling"
  | "foreign";

export function marksOf({ stack, resource, token }: Claimant): StringMap {
  return { [STACK_MARK]: stack, [RESOURCE_MARK]: resource, [TOKEN_MARK]: token };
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

export function standingOf(object: Marked, claimant: Claimant): Standing {
  const token = tokenOn(object);
  const { stored } = claimant;
  if (token === undefined) {
    // `kubectl replace` strips the marks but keeps the UID.
    return stored && (stored.uid === undefined || stored.uid === object.metadata.uid) ? "ours" : "unmarked";
  }
  if (token === claimant.token || token === stored?.token) return "ours";
  if (stackOn(object) !== claimant.stack) return "foreign";
  return object.metadata.annotations?.[RESOURCE_MARK] === claimant.resource ? "reborn" : "sibling";
}

export function isAdoption(standing: Standing): boolean {
  return standing !== "ours" && standing !== "reborn";
}

/** Refuses unless the claimant may write to the object, which `label` names. */
export function requireWritable(label: string, object: Marked, claimant: Claimant): Standing {
  const standing = standingOf(object, claimant);
  if (standing === "foreign" && claimant.adopt !== "force") {
    throw new Refusal(
      `${label} is managed by the stack ${quoted(stackOn(object) ?? "")}. Set adopt: "force" to take it from that stack, or choose another name.`,
    );
  }
  if (standing === "sibling" && !claimant.adopt) {
    throw new Refusal(
      `${label} already exists and belongs to another resource of this stack, ${object.metadata.annotations?.[RESOURCE_MARK]}. If you renamed that resource, add an alias or set adopt: true. Otherwise choose another name.`,
    );
  }
  if (standing === "unmarked" && !claimant.adopt) {
    throw new Refusal(
      `${label} already exists and this stack does not manage it. Set adopt: true to take it over, or choose another name.`,
    );
  }
  return standing;
}

/** Why a refresh should leave work for the next update, if the object no longer carries the stored token. */
export function lostMarks(object: Marked, claimant: Claimant): string | undefined {
  if (tokenOn(object) === claimant.token) return undefined;
  return standingOf(object, claimant) === "foreign"
    ? `taken over by the stack ${quoted(stackOn(object) ?? "")}`
    : "no longer carries this resource's ownership marks";
}

/** Whether a delete may take the object: it has this token, or it is the stored object with its marks stripped. */
export function isDeletable(object: Marked, claimant: Claimant): boolean {
  return standingOf(object, claimant) === "ours";
}

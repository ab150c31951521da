// What a user who had watched the whole history would know. The promise is judged by this, and never by the state.
import { isClass } from "./class-kinds";
import { type Draft, deletesVolumes, objectNameOf } from "./draft";
import type { Drift } from "./moves";
import type { Update } from "./promise";
import { THEIR_LABEL, viewOf } from "./reading";
import type { Subject, View } from "./subjects";

const TOKEN = "pulumi-kube-storage/token";

/** What is known of the objects under one `metadata.name`. */
export interface Facts {
  /** The user has applied `volumeRetention: "Delete"`, or has created the volumes with it. */
  mayDelete?: boolean;
  /** The claims still have that consent, whatever an imported state says. */
  claimsMayGo?: boolean;
  /** Only a killed update has withdrawn that consent, so the claims may be the only record of it. */
  isWithdrawnByKill?: boolean;
  /** As `mayDelete`, for `backup.volumeRetention`. */
  mayDeleteSnapshots?: boolean;
  /** Nothing since then can have withdrawn that. */
  mustDelete?: boolean;
  /** A killed create may have left objects, or marks on them, that state does not know of. */
  isUnrecorded?: boolean;
  /** A replace was killed since the last update that succeeded, and a delete has then said that it left the objects. */
  hasKilledReplace?: boolean;
  isTakenByKilledRun?: boolean;
  /** State holds the claims of an etcd that ran. */
  hasData?: boolean;
  /** Somebody else has deleted some of the claims, or all of them. */
  lost?: "some" | "all";
  /** Somebody else has removed a member from etcd, and no update has repaired that. */
  hasRemovedMember?: boolean;
  /** The UID of a class that somebody else made under this name. */
  theirs?: string;
  /** Somebody else has put a label on the primary object. */
  hasTheirLabel?: boolean;
}

export class Memory {
  /** The program of the last update that succeeded. */
  applied?: Draft;
  /** The programs that were tried since, oldest first. */
  tried: Draft[] = [];
  /** Drift or a kill has happened since the provider last looked, so a plan without a refresh may not see it. */
  isStale = false;
  /** Drift, a kill or a create that failed has happened since the last update that succeeded. */
  isDisturbed = false;
  /** Keys of shared maps, as `path.key`, that the provider cannot tell from others' keys. */
  readonly strays = new Set<string>();
  /** By UID, the tokens of what a killed create has left to a resource of another name that did not adopt it. */
  private readonly abandoned = new Map<string, string>();
  /** The program of every update, oldest first. */
  private readonly drafts: Draft[] = [];
  private readonly declared = new Set<string>();
  private readonly facts = new Map<string | undefined, Facts>();

  constructor(private readonly subject: Subject) {}

  of(name: string | undefined): Facts {
    if (!this.facts.has(name)) this.facts.set(name, {});
    return this.facts.get(name) as Facts;
  }

  get hasLostAnything() {
    return [...this.facts.values()].some(({ lost }) => lost);
  }

  get hasUnrecorded() {
    return [...this.facts.values()].some(({ isUnrecorded }) => isUnrecorded);
  }

  /** It belongs to another resource, so this one may neither change it nor delete it. */
  isAbandoned({ metadata }: any) {
    return this.abandoned.has(metadata.uid) && this.abandoned.get(metadata.uid) === metadata.annotations?.[TOKEN];
  }

  noteDrift(what: Drift | "alarm" | "mending", name: string, before: any[], after: any[]) {
    this.isStale = true;
    this.isDisturbed = true;
    for (const [one, facts] of [...this.facts, [name, this.of(name)] as const]) {
      const [was, is] = [before, after].map((objects) => viewOf(this.subject, one, objects));
      const left = was.claims.filter((claim) => is.claims.some(({ metadata }) => metadata.uid === claim.metadata.uid));
      const isMounted = (claim: any) => was.pods.some((pod) => claim.metadata.name.endsWith(pod.metadata.name));
      const isSurplus = (claim: any) => !!this.subject.members && was.pods.length > 0 && !isMounted(claim);
      if (was.claims.some((claim) => !left.includes(claim) && !isSurplus(claim))) {
        facts.lost = left.every(isSurplus) ? "all" : "some";
        if (left.length === 0 && facts.isWithdrawnByKill) facts.mayDelete = true;
      }
      if (one !== name && what !== "delete namespace") continue;
      facts.hasTheirLabel = !!is.primary?.metadata.labels?.[THEIR_LABEL];
      // The state has another UID, so without the marks nothing proves that the object is ours.
      if (what === "strip marks" && facts.hasKilledReplace) facts.isUnrecorded = true;
      if (what === "remove member") facts.hasRemovedMember = true;
      if (what === "make anew") facts.theirs = is.primary.metadata.uid;
    }
  }

  /** The state is again what the update of `applied` left. */
  noteImport(applied: Draft, then: any[], now: any[]) {
    this.tried = [...this.tried, ...this.drafts.slice(this.drafts.lastIndexOf(applied) + 1)];
    this.applied = applied;
    this.isStale = true;
    this.isDisturbed = true;
    for (const key of this.declared) this.strays.add(key);
    for (const [name, facts] of this.facts) {
      const [was, is] = [then, now].map((objects) => viewOf(this.subject, name, objects));
      const isInState = name === objectNameOf(applied);
      const tokenOf = ({ primary }: View) => primary?.metadata.annotations?.[TOKEN];
      facts.mustDelete = false;
      facts.claimsMayGo ||= facts.mayDelete;
      facts.mayDelete = facts.claimsMayGo && isInState && deletesVolumes(applied);
      // As after a killed create, the objects are those of a run that the state does not know.
      facts.isUnrecorded ||= !isInState || tokenOf(was) !== tokenOf(is);
      if (isInState && was.claims.length > 0 && is.claims.length === 0) facts.lost = "all";
    }
  }

  noteUpdate({ draft, action, forced, result, wasKilled, refresh, before, after, nameInState, hasWritten }: Update) {
    const name = objectNameOf(draft);
    const facts = this.of(name);
    if (!draft.removed) this.drafts.push(draft);
    const creates = action === "create" || action === "replace";
    const keys = this.subject.fields
      .filter(({ isShared }) => isShared)
      .flatMap(({ path }) => Object.keys(draft.values[path] ?? {}).map((key) => `${path}.${key}`));
    // Only state says which keys were ours, and a kill does not write it. A create or `--replace` cannot read it.
    const isBlind = action === "create" || forced || (creates && nameInState !== name);
    for (const key of [...(wasKilled ? keys : []), ...(isBlind ? this.declared : [])]) this.strays.add(key);
    for (const key of keys) this.declared.add(key);

    if (refresh || (result.ok && action)) this.isStale = false;
    if (wasKilled) this.isStale = true;
    if (wasKilled || (!result.ok && (creates || draft.removed))) this.isDisturbed = true;
    if (wasKilled && creates && (action === "create" || nameInState !== name)) facts.isUnrecorded = true;
    if (wasKilled && action === "replace") facts.hasKilledReplace = true;
    if (creates && facts.lost === "all") facts.hasData = false;
    if (creates && deletesVolumes(draft) && viewOf(this.subject, name, before).claims.length === 0)
      facts.mayDelete = true;
    if (hasWritten && !draft.removed && !deletesVolumes(draft)) facts.claimsMayGo = false;
    // The first write withdraws the consent, whatever becomes of the update.
    const withdraws = action === "update" && hasWritten && !deletesVolumes(draft);
    if (hasWritten) facts.isWithdrawnByKill = wasKilled && (facts.isWithdrawnByKill || (withdraws && facts.mayDelete));
    if (withdraws) facts.mayDelete = false;

    for (const [one, known] of this.facts) {
      const [was, is] = [before, after].map((objects) => viewOf(this.subject, one, objects));
      const survives = was.claims.some((claim) =>
        is.claims.some(({ metadata }) => metadata.uid === claim.metadata.uid),
      );
      if (!result.ok) known.mustDelete = false;
      // A refresh has dropped the resource whose swap was killed, so no delete comes for its note.
      if (known.hasKilledReplace && one !== name && !nameInState) known.isUnrecorded = true;
      // A delete that is killed between two claims leaves a member without its volume.
      const isPartial = wasKilled && survives && is.claims.length < was.claims.length && is.pods.length === 0;
      if (isPartial || (!survives && known.lost === "some")) known.lost = isPartial ? "some" : undefined;
      if (!survives && was.claims.length > 0) known.hasData = false;
      const isKept = one === name && !draft.removed && (action === "update" || !action || isClass(this.subject.type));
      if (!isKept && is.primary?.metadata.uid !== was.primary?.metadata.uid) known.hasTheirLabel = false;
      if (result.ok && (one !== name || draft.removed)) {
        // A delete also takes the note in which a killed swap has kept their label.
        if (!is.primary) known.hasTheirLabel = false;
        Object.assign(known, {
          mayDelete: false,
          mustDelete: false,
          hasData: false,
          lost: known.lost === "some" ? "some" : undefined,
        });
      }
    }
    if (!result.ok) return void (draft.removed || this.tried.push(draft));

    if (action === "create" && facts.isUnrecorded && !draft.values.adopt) {
      const names = [draft.resource, ...draft.aliases];
      for (const { metadata } of viewOf(this.subject, name, after).others) {
        const owner = metadata.annotations?.["pulumi-kube-storage/resource"]?.split("::").at(-1);
        if (owner && !names.includes(owner)) this.abandoned.set(metadata.uid, metadata.annotations[TOKEN]);
      }
    }
    this.tried = draft.removed ? [...(this.applied ? [this.applied] : []), ...this.tried] : [];
    this.applied = draft.removed ? undefined : draft;
    this.isDisturbed = this.isStale;
    if (draft.removed || (!action && this.isStale)) return;
    Object.assign(facts, { mayDelete: deletesVolumes(draft), mustDelete: deletesVolumes(draft), theirs: undefined });
    if (action) Object.assign(facts, { hasKilledReplace: false, isTakenByKilledRun: false, hasRemovedMember: false });
    if (action) Object.assign(facts, { isUnrecorded: false, hasData: draft.values.waitForReady !== false });
    if (facts.lost === "all" || (action && this.subject.managesMembers)) facts.lost = undefined;
  }
}

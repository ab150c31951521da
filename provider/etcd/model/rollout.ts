export interface RolloutMember {
  name: string;
  ready: boolean;
  /** Runs old settings, and is not already on its way out. */
  outdated: boolean;
  /** Was already unhealthy when the rollout began. */
  broken: boolean;
}

/**
 * The members to restart now. Broken ones go first and wait for nobody, since they may need each other to turn Ready.
 * Any other goes only when all the rest are Ready: one that merely looks unready during an election still votes.
 */
export function nextRestarts(members: readonly RolloutMember[]): string[] {
  const outdated = members.filter((member) => member.outdated);
  const broken = outdated.filter((member) => member.broken && !member.ready);
  if (broken.length > 0) return broken.map(({ name }) => name);
  const next = outdated.findLast((member) => members.every((other) => other === member || other.ready));
  return next ? [next.name] : [];
}

// How a test tells a driver to misbehave. Each order is a parameter of the class:
// - `expansion: stall` never ends the expansion, and with `expansion: none` no resizer runs.
// - `expansion: fail`, or a size over `maxSize`, gives an error that is retried.
// - A size over `sizeLimit` gives ControllerResizeInfeasible.
// - `expansion: offline` grows the disk only while no pod names the claim.
// - On an attributes class, `modification: stall` or `infeasible` keeps that class from being applied.
// The stand-in node takes three more for the file system. It refuses `expansion: node-infeasible`, waits for a new pod
// with `on-remount`, and waits for any pod with `on-mount`.
import type { Claim, ClusterView } from "../view";
import { bytesOf, classNameOf, usersOf } from "./claims";

/** On a claim, this annotation overrides the class's parameter `expansion`. The value "online" lets it finish. */
export const EXPANSION = "sandbox.example.com/expansion";

/** The gRPC codes that the drivers answer with. */
export const CODES = { InvalidArgument: 3, FailedPrecondition: 9, OutOfRange: 11, Internal: 13 } as const;

export interface RpcError {
  code: keyof typeof CODES;
  description: string;
}

export function spell({ code, description }: RpcError): string {
  return `rpc error: code = ${code} desc = ${description}`;
}

export function expansionOf({ classes }: ClusterView, claim: Claim): string | undefined {
  return claim.metadata?.annotations?.[EXPANSION] ?? classes.get(classNameOf(claim))?.parameters?.expansion;
}

/** What the driver does in place of growing the claim's disk, if it has been told not to. */
export function obstacleToGrowth(cluster: ClusterView, claim: Claim, bytes: number): RpcError | "stall" | undefined {
  const { maxSize, sizeLimit } = cluster.classes.get(classNameOf(claim))?.parameters ?? {};
  const exceeds = (size?: string): boolean => size !== undefined && bytes > bytesOf(size);
  const order = expansionOf(cluster, claim);
  if (order === "stall") return "stall";
  if (order === "fail" || exceeds(maxSize))
    return { code: "Internal", description: "the storage pool is out of space" };
  if (exceeds(sizeLimit)) return { code: "OutOfRange", description: `a volume has at most ${sizeLimit}` };
  const isInUse = order === "offline" && usersOf(cluster, claim).length > 0;
  return isInUse ? { code: "FailedPrecondition", description: "the volume is attached to a node" } : undefined;
}

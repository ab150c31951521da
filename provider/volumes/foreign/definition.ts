// The part of a definition that is the same for both resources.

import type { ResourceDefinition } from "../../core/definition";
import { cleanUpMoves, retreatMoves } from "../move/next";
import type { ClaimsLive } from "./declared";

export const RECOVERY = {
  waitsOnDelete: false,
  retreat: (goal, { moves, at }) => retreatMoves(goal, moves, at),
  isInterrupted: ({ moves }) => moves.open.length > 0,
  cleanUp: (_goal, { moves }) => cleanUpMoves(moves),
} satisfies Partial<ResourceDefinition<ClaimsLive>>;

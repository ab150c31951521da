import type { Goal } from "../../../core/goal";
import type { Finding, Permission } from "../../../core/plan";
import type { ClusterReader } from "../../../core/reader";
import type { DryRun, Write } from "../../../core/step";
import type { JsonObject } from "../../../util/json";
import type { Notice } from "../../shared/notice";
import type { EtcdPlan } from "../../shared/plan";
import type { Decisions, Surroundings } from "../model/decisions";
import type { Lockserver } from "../model/live";

/** One way in which a component's objects differ from what is wanted. */
export interface Difference {
  /** How a refresh words it. It is left out where the values show it, or where it is only bookkeeping. */
  drift?: string | false;
  /** What mends it. There is nothing where a phase does that. */
  writes: Write[];
  /** What to try before the first write, if that is not `writes`. */
  dryRuns?: DryRun[];
}

/** Some of a lockserver's objects. Apart from `observe`, all of it is pure. */
export interface Component {
  /** `live` has the StatefulSet, the roster, the pods and the claims by then. */
  observe?(cluster: ClusterReader, goal: Goal, live: Lockserver): Promise<Partial<Lockserver>>;
  /** What it needs in order to write. A read that is denied names the right by itself. */
  permissions(goal: Goal, live: Lockserver): readonly Permission[];
  /** Refuses or warns before the first write. If the data is discarded, `live` shows what is left after that. */
  review?(goal: Goal, live: Lockserver, around: Surroundings): Finding[];
  /** The arguments that its objects reflect. */
  read?(goal: Goal, live: Lockserver): JsonObject;
  /** What a refresh says although no update mends it. */
  notices?(live: Lockserver): Notice[];
  /** The one source of its drift, its dry runs and its writes. */
  sync(goal: Goal, live: Lockserver, decided: Decisions): Difference[];
  /** Like `sync`, for what has to wait until the members run the wanted settings. */
  tidy?(goal: Goal, live: Lockserver): Difference[];
  /** What to delete once the StatefulSet is gone, in a destroy or a discard. */
  remove?(goal: Goal, live: Lockserver, plan: EtcdPlan): Write[];
}

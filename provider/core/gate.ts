// The gate for data. A plan lists what may go before the first write, and no step can delete anything else.

import { labelOf } from "./common-fields";
import { Refusal } from "./fault";
import type { KubeObject } from "./objects";
import type { Write } from "./step";

export interface Deletion {
  name: string;
  /** Left out only for an object that is yet to be made under this name, such as a temporary claim. */
  uid?: string;
  /** Whether the storage that is bound to the object may go with it, as a claim's volume does. */
  withStorage: boolean;
}

export function deletionOf<T extends Deletion>(deletes: readonly T[], { metadata }: KubeObject): T | undefined {
  return deletes.find(({ name, uid = metadata.uid }) => name === metadata.name && uid === metadata.uid);
}

/** Throws if the write would delete data that is not listed. `takesStorage` asks the cluster, just before the write. */
export async function passGate(
  deletes: readonly Deletion[],
  write: Write,
  takesStorage: (live: KubeObject) => Promise<boolean>,
): Promise<void> {
  if (!write.type.isGated || (write.verb !== "delete" && write.verb !== "swap")) return;
  const listed = deletionOf(deletes, write.live);
  if (listed && (listed.withStorage || !(await takesStorage(write.live)))) return;
  const why = listed ? "its storage would go with it, which the plan keeps" : "the plan does not list it";
  throw new Refusal(
    `The ${labelOf(write.type, write.live.metadata)} was not deleted, because ${why}. Run \`pulumi up --refresh\`, which plans again.`,
  );
}

// A member's database as etcd streams it, and the hash that ends it.

import { createHash } from "node:crypto";
import type { Connection } from "../../kube/connection";
import { PodRefused, PodUnreachable } from "../../kube/errors";
import { isObject, member, parseJson } from "../../util/json";
import { getAt } from "../../util/path";
import type { EtcdView, MemberStatus } from "./calls";
import { requestTo } from "./request";

const HASH_BYTES = 32;

/** Picks the leader or, without a quorum, the voter with the highest revision. */
export function snapshotSource({ leader, statuses, peers = [] }: EtcdView): MemberStatus | undefined {
  const voters = statuses.filter(({ id }) => !peers.some((peer) => peer.id === id && peer.isLearner));
  return leader ?? voters.sort((a, b) => Number(BigInt(b.revision) - BigInt(a.revision)))[0];
}

/** The gateway sends one line of JSON for each part. */
export async function* streamSnapshot(
  connection: Connection,
  source: MemberStatus,
): AsyncGenerator<{ data: Buffer; remaining: number }> {
  const { name, namespace = "", uid = "" } = source.pod.metadata;
  const request = requestTo(source, "/maintenance/snapshot", {}, connection.requestTimeoutMs);
  const chunks = connection.streamFromPod({ ...request, pod: { name, namespace, uid } });
  for await (const line of linesOf(chunks)) {
    const answer = parseJson(line);
    const result = member(answer, "result");
    if (!isObject(result)) {
      const reason = getAt(answer, "error.message") ?? member(answer, "message") ?? member(answer, "error");
      // etcd 3.4 gives its status to anybody, and asks for a user only here.
      const isRefused = /user name is empty|user (name )?not found|permission denied/.test(String(reason));
      throw new (isRefused ? PodRefused : PodUnreachable)(
        `${name} answered: ${reason ?? "something other than a snapshot"}.`,
      );
    }
    yield { data: Buffer.from(String(result.blob ?? ""), "base64"), remaining: Number(result.remaining_bytes ?? 0) };
  }
}

/**
 * Splits the stream into lines. `readline` is not used, because it would buffer a thousand lines ahead of a slow disk.
 */
async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of chunks) {
    // etcd 3.3 puts nothing between two parts.
    const lines = `${rest}${chunk}`.replaceAll("}{", "}\n{").split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
  if (rest) yield rest;
}

/** Verifies a snapshot as it streams. The last 32 bytes of a complete one are the SHA-256 of the bytes before them. */
export class SnapshotCheck {
  size = 0;
  private readonly hash = createHash("sha256");
  private tail = Buffer.alloc(0);

  update(data: Buffer): void {
    const pending = Buffer.concat([this.tail, data]);
    this.hash.update(pending.subarray(0, -HASH_BYTES));
    this.tail = pending.subarray(-HASH_BYTES);
    this.size += data.length;
  }

  get isWhole(): boolean {
    return this.size > HASH_BYTES && this.hash.copy().digest().equals(this.tail);
  }

  /** The hash of the whole file, as `sha256sum` prints it. */
  get sha256(): string {
    return this.hash.copy().update(this.tail).digest("hex");
  }
}

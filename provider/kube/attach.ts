// A running container's standard input, through the API server's attach.

import { once } from "node:events";
import { labelOf } from "../core/common-fields";
import { withTimeout } from "../util/clock";
import { member, parseJson } from "../util/json";
import type { Connection } from "./connection";
import { PODS } from "./objects";
import { type Endpoint, PodSocket, unreachable } from "./pod-socket";

const OUTPUT_CHANNEL = 1;
const STATUS_CHANNEL = 3;
const ANSWER_MS = 10_000;

/**
 * The protocol cannot close standard input alone, and closing the socket may drop data in flight. So close it only
 * after the container has exited.
 */
export class Attachment extends PodSocket {
  constructor(
    private readonly connection: Connection,
    pod: Endpoint["pod"],
    container: string,
  ) {
    // A runtime keeps the session for as long as the container's output is open.
    const query = { container, stdin: "true", stdout: "true", stderr: "true" };
    super(connection, { pod, subresource: "attach", query });
    // `send` reports the error.
    this.on("error", () => {});
    this.on("end", () => this.destroy(new Error("the connection closed"))).resume();
  }

  /** Returns when the network has taken the data. */
  async send(data: Buffer): Promise<void> {
    try {
      await withTimeout(new Promise((resolve) => this.write(data, resolve)), this.connection.requestTimeoutMs);
      if (this.errored) throw this.errored;
    } catch (error) {
      throw unreachable(`write to ${labelOf(PODS, this.endpoint.pod)} through the API server's attach`, error);
    }
  }

  /** Sends the text, and closes the socket once the container has printed something. */
  async ask(text: string): Promise<void> {
    const answer = once(this, "output");
    this.write(text);
    try {
      await withTimeout(answer, ANSWER_MS);
    } catch (error) {
      throw unreachable(`write to ${labelOf(PODS, this.endpoint.pod)} through the API server's attach`, error);
    } finally {
      this.destroy();
    }
  }

  protected receive(channel: number | undefined, payload: Buffer): void {
    if (channel === OUTPUT_CHANNEL && payload.length > 0) this.emit("output");
    const status = channel === STATUS_CHANNEL ? parseJson(payload.toString()) : undefined;
    if (member(status, "status") === "Failure")
      this.destroy(new Error(`the node answered: ${member(status, "message")}`));
  }
}

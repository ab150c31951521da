// Runs the pod that takes the file, feeds it, and deletes it.

import { labelOf } from "../../core/common-fields";
import { messageOf, Refusal } from "../../core/fault";
import type { Api } from "../../kube/api";
import { Attachment } from "../../kube/attach";
import type { Connection } from "../../kube/connection";
import { PodUnreachable } from "../../kube/errors";
import { CLAIMS, type ContainerStatus, PODS, type Pod } from "../../kube/objects";
import { schedulerMessage } from "../../kube/pods";
import { asClause, quoted } from "../../util/wording";
import { withCleanUp } from "../clean-up";
import { type Host, say } from "../command";
import { fileError } from "../input";
import { progressOf } from "../progress";
import { CONTAINER, EXIT_EXISTS, EXIT_MISMATCH, podFor, type Upload } from "./manifests";
import { readSnapshot } from "./read";

/** For the pod to start, for it to check the file, and for it to show why it took no more. */
const PATIENCE_MS = { start: 5 * 60_000, finish: 15 * 60_000, explain: 15_000 };
export const IMAGE_FAILURES = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];

type State = NonNullable<ContainerStatus["state"]>;
type Termination = NonNullable<State["terminated"]>;

function stateOf(pod: Pod): State {
  return pod.status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state ?? {};
}

export class Transfer {
  private readonly pod: Pod;
  private readonly label: string;

  constructor(
    private readonly api: Api<Connection>,
    private readonly upload: Upload,
    private readonly host: Host,
  ) {
    this.pod = podFor(upload);
    this.label = labelOf(PODS, this.pod.metadata);
  }

  async run(): Promise<void> {
    const created = this.api.create(PODS, this.pod);
    const work = async (): Promise<void> => {
      const { uid = "" } = (await created).metadata;
      this.requireSuccess((await this.awaitStart()).terminated ?? (await this.feed(uid)));
    };
    // A create that failed may have landed all the same.
    const remove = (): Promise<void> => this.remove();
    await withCleanUp(work, () => created.then(remove, remove));
  }

  private async awaitStart(): Promise<State> {
    this.host.stderr.write(`Waiting for ${this.label} to start.\n`);
    const hasFailed = ({ waiting }: State): boolean => IMAGE_FAILURES.includes(waiting?.reason ?? "");
    const pod = await this.watch(
      PATIENCE_MS.start,
      (state) => !!(state.running ?? state.terminated) || hasFailed(state),
    );
    const state = stateOf(pod);
    if (state.running ?? state.terminated) return state;
    const cause = schedulerMessage(pod) ?? state.waiting?.message ?? state.waiting?.reason ?? "it is still Pending";
    const fix = hasFailed(state)
      ? "Give --image an image with busybox's tools that the cluster can pull."
      : `Run \`kube-storage doctor -n ${this.upload.claim.namespace}\`, and check that no pod on another node has the claim.`;
    throw new Refusal(`${this.label} did not start: ${asClause(cause)}. ${fix}`);
  }

  private async feed(uid: string): Promise<Termination> {
    const { name } = this.pod.metadata;
    const stdin = new Attachment(this.api.connection, { namespace: this.upload.claim.namespace, name, uid }, CONTAINER);
    try {
      const failure = await this.send(stdin);
      if (failure) stdin.destroy();
      const patienceMs = failure ? PATIENCE_MS.explain : PATIENCE_MS.finish;
      const { terminated } = stateOf(await this.watch(patienceMs, (state) => !!state.terminated));
      // A pod that fails also closes the connection, so prefer its exit status to the connection's error.
      if (terminated && !(failure && terminated.exitCode === EXIT_MISMATCH)) return terminated;
      throw new Refusal(`${failure?.message ?? `${this.label} did not finish in time.`} Run the command again.`);
    } finally {
      stdin.destroy();
    }
  }

  /** Gives the error if the connection fails. */
  private async send(stdin: Attachment): Promise<PodUnreachable | undefined> {
    const { input, size } = this.upload;
    const progress = progressOf(this.host, "Sent");
    let sent = 0;
    try {
      for await (const whole of readSnapshot(input)) {
        // The pod takes no more than was checked, even if the file has grown since.
        if (sent === size) break;
        const chunk = whole.subarray(0, size - sent);
        await stdin.send(chunk);
        sent += chunk.length;
        progress(sent, size);
      }
    } catch (error) {
      if (error instanceof PodUnreachable) return error;
      throw error instanceof Refusal ? error : new Refusal(fileError(error).in(input));
    }
    if (sent < size) throw new Refusal(`${quoted(input)} changed during the upload. Run the command again.`);
    return undefined;
  }

  private requireSuccess({ exitCode, message, reason }: Termination): void {
    if (exitCode === 0) return;
    const claim = labelOf(CLAIMS, this.upload.claim);
    if (exitCode === EXIT_EXISTS) {
      throw new Refusal(`${claim} already has ${quoted(this.upload.file)}, which stays as it is. Give another --name.`);
    }
    if (exitCode === EXIT_MISMATCH) {
      throw new Refusal(`What reached ${claim} differed from the file, and was removed. Run the command again.`);
    }
    const cause = asClause(message?.trim() || reason || "no message");
    throw new Refusal(
      `${this.label} failed with the exit code ${exitCode}: ${cause}. Check that ${claim} has room and can be written to.`,
    );
  }

  /** Gives the pod once its container is as wanted, or as it is when the time is up. */
  private async watch(patienceMs: number, isWanted: (state: State) => boolean): Promise<Pod> {
    const isPending = (pod: Pod): boolean => !isWanted(stateOf(pod)) && pod.status?.phase !== "Failed";
    const pod = await this.api.getWhile(PODS, this.pod.metadata, isPending, patienceMs);
    if (!pod) throw new Refusal(`${this.label} was deleted before the upload was confirmed. Run the command again.`);
    if (isWanted(stateOf(pod)) || isPending(pod)) return pod;
    const cause = asClause(pod.status?.message ?? "no message");
    throw new Refusal(`${this.label} was stopped: ${cause}. Run the command again.`);
  }

  /** The name is random, so the delete needs no precondition. */
  private async remove(): Promise<void> {
    const { name, namespace } = this.pod.metadata;
    await this.api.delete(PODS, this.pod).catch((error: unknown) => {
      const command = `kubectl delete pod ${name} -n ${namespace} --ignore-not-found`;
      say(this.host, "warning", `${messageOf(error)} Run \`${command}\`.`);
    });
  }
}

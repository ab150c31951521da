// A whole cluster in memory, with a clock of its own. It shares no logic with the provider.
// It implements the provider's `Transport`, and simulates these parts:
// - The API server has conditional writes, dry runs, selectors, discovery, defaults, immutable fields and the admission
//   check of a resize. It allows every access review.
// - The garbage collector, the controllers of workloads, Jobs and volumes, a kubelet and both operators take one step
//   every 100 ms of virtual time. An edited Secret reaches its pods at once.
// - etcd has members, learners and a leader. A member is Ready while a majority runs, and starts on an empty volume only
//   if its flags allow that.
// - TLS uses real certificates, which expire by the virtual clock. Two members talk only if each listens on the scheme
//   and port of its peer URL, and trusts the other's certificate.
import type { Transport } from "../../provider/kube/transport";
import type { Clock } from "../../provider/util/clock";
import { ApiServer } from "./api-server";
import { collectGarbage, releaseAttributesClasses, runStatefulSets } from "./controllers";
import { runDeployments } from "./disruptions";
import { isReview, respond } from "./http";
import { runJobs } from "./jobs";
import { Node } from "./node";
import { runOperators } from "./operators";
import { runVolumes } from "./volumes";
import { Writers } from "./writers";

const ROUND_MS = 100;
const IDLE_MS = 3000;

export class ModelCluster {
  readonly server: ApiServer;
  readonly node: Node;
  readonly writers: Writers;
  /** The controllers that a test adds, each of which gets a turn in every round. */
  readonly others: (() => void)[] = [];
  readonly transport: Transport;
  readonly clock: Clock = {
    now: () => this.server.now,
    // It oversleeps: to a whole round, so that jitter changes no history, and for longer when nothing is going on.
    sleep: async (milliseconds) =>
      this.advance(Math.ceil(Math.max(milliseconds, this.isIdle ? IDLE_MS : 0) / ROUND_MS) * ROUND_MS),
  };
  /** Time passes and no controller acts, so objects stay as a test has set them. */
  isPaused = false;
  private idleAt = -1;

  /** `latencyMs` is how long a request takes, and so decides how far the controllers get between two of them. */
  constructor(name: string, latencyMs = 0) {
    this.server = new ApiServer(name);
    this.writers = new Writers(this.server);
    this.node = new Node(this.server, (pod) => !this.writers.runs(pod));
    this.server.create("Namespace", { metadata: { name: "kube-system" } });
    this.server.create("Node", { metadata: { name: "node" } });
    const login = Promise.resolve({});
    this.transport = {
      address: `https://${name}.invalid`,
      // All models share a CA, as clusters behind Teleport do.
      fingerprints: ["model"],
      route: name,
      namespace: undefined,
      isInline: false,
      requestTimeoutMs: 30_000,
      login: () => login,
      send: async (request) => {
        if (!isReview(request)) this.advance(latencyMs);
        return respond(this.server, request, (pod) => this.writers.logOf(pod));
      },
      tellPod: async ({ uid }, _container, line) => {
        this.advance(latencyMs);
        this.writers.tell(uid, line);
      },
      postToPod: async (request) => {
        this.advance(latencyMs);
        this.idleAt = request.path.includes("/member/") && !request.path.endsWith("list") ? -1 : this.idleAt;
        return this.node.post(request);
      },
    };
  }

  /** Lets time pass until no controller has anything left to do. */
  settle() {
    this.idleAt = -1;
    for (let rounds = 0; !this.isIdle; rounds++) {
      if (rounds > 500) throw new Error("The model's controllers never come to rest.");
      this.advance(ROUND_MS);
    }
  }

  private get isIdle() {
    return this.isPaused || (this.idleAt === this.server.revision && !this.node.isBusy && !this.writers.isBusy);
  }

  private advance(milliseconds: number) {
    const { server } = this;
    const end = server.now + milliseconds;
    for (let next = server.now - (server.now % ROUND_MS) + ROUND_MS; next <= end && !this.isIdle; next += ROUND_MS) {
      server.now = next;
      this.idleAt = server.revision;
      // Against the order of cause and effect, so that each step can be seen before the next one follows.
      this.node.run();
      this.writers.run();
      runVolumes(server);
      runStatefulSets(server);
      runDeployments(server);
      runJobs(server);
      runOperators(server);
      releaseAttributesClasses(server);
      collectGarbage(server);
      for (const other of this.others) other();
    }
    this.writers.write();
    server.now = end;
  }
}

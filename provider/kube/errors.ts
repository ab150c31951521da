import { Refusal } from "../core/fault";

/** The API server said no. Callers go by `status`, never by the text. */
export class ApiError extends Refusal {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** A 403 that comes from missing rights, and not from an admission policy. */
export class Forbidden extends ApiError {}

/** A refusal that comes from a ResourceQuota. */
export class QuotaExceeded extends ApiError {}

/** No usable credentials, or no answer from the cluster. */
export class Unreachable extends Refusal {}

/** There is no kubeconfig to choose a context from. A command has other ways to give one than a program has. */
export class NoKubeconfig extends Unreachable {
  constructor(
    readonly problem: string,
    advice = "Set cluster.kubeconfig, the stack's kubernetes:kubeconfig, or KUBECONFIG.",
  ) {
    super(`${problem} ${advice}`);
  }
}

/** No answer from a pod's port. The pod may still have acted on the request. */
export class PodUnreachable extends Refusal {}

/** A pod's server answered, with an error that may pass. */
export class PodFailed extends PodUnreachable {}

/** A pod's server answered that it does not accept the request, so asking again does not help. */
export class PodRefused extends Refusal {}

export function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.status === 409;
}

/** For what a read-only role cannot have, or what only adds detail: undefined when the right is missing. */
export async function ifPermitted<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Forbidden) return undefined;
    throw error;
  }
}

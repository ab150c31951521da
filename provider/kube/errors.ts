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

/** No usable credentials, or no answer from the cluster. */
export class Unreachable extends Refusal {}

/** No answer from a pod's port. The pod may still have acted on the request. */
export class PodUnreachable extends Refusal {}

export function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.status === 409;
}

/** For checks that need more rights than the operation itself: undefined when those rights are missing. */
export async function ifPermitted<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Forbidden) return undefined;
    throw error;
  }
}

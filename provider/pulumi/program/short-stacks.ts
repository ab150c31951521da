/**
 * Call before `CustomResource`'s constructor, and call the result after it. For its leak detector, the SDK formats
 * four stack traces for each output, which is half of a large program's time. One frame still shows where an error
 * was thrown, and the SDK sets its own limit when it records a resource's source position.
 */
export function shortenStacks(): () => void {
  const limit = Error.stackTraceLimit;
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) Error.stackTraceLimit = 1;
  return () => {
    Error.stackTraceLimit = limit;
  };
}

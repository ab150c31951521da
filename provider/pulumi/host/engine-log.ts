import { createRequire } from "node:module";
import type { Sink } from "./session";

const LOG_TIMEOUT_MS = 10_000;

/** Undefined in a process that the engine has not started. */
export function engineAddress(argv: readonly string[]): string | undefined {
  return argv.findLast((argument) => /^(127\.0\.0\.1|localhost|\[::1\]):\d+$/.test(argument));
}

/**
 * Sends messages to the engine, which shows them on their resource and puts them into `preview --json`.
 * What a provider prints only becomes an info line on the stack, so that is the fallback.
 */
export function engineSink(argv: readonly string[]): Sink {
  const address = engineAddress(argv);
  let send: Promise<Sink> | undefined;
  return async (message) => {
    try {
      if (!address) throw new Error("no engine address");
      send ??= connect(address);
      await (await send)(message);
    } catch {
      console.error(message.severity === "warning" ? `warning: ${message.text}` : message.text);
    }
  };
}

async function connect(address: string): Promise<Sink> {
  const { EngineClient } = await import("@pulumi/pulumi/proto/engine_grpc_pb.js");
  const { LogRequest, LogSeverity } = (await import("@pulumi/pulumi/proto/engine_pb.js")).default;
  // The SDK's own copy of gRPC: a client refuses credentials made by any other.
  const grpc = createRequire(require.resolve("@pulumi/pulumi"))("@grpc/grpc-js") as typeof import("@grpc/grpc-js");
  const engine = new EngineClient(address, grpc.credentials.createInsecure());
  return ({ urn, severity, text }) => {
    const request = new LogRequest();
    request.setUrn(urn);
    request.setMessage(text);
    request.setSeverity(severity === "warning" ? LogSeverity.WARNING : LogSeverity.INFO);
    request.setEphemeral(severity === "progress");
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + LOG_TIMEOUT_MS };
      engine.log(request, new grpc.Metadata(), options, (error) => (error ? reject(error) : resolve()));
    });
  };
}

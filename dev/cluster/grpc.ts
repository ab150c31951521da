import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials, type ServiceDefinition, type sendUnaryData } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { CODES, type RpcError } from "../csi/orders";
import { root } from "../sandbox/root";

/** A call that throws an `RpcError` answers with its code. */
export type Calls = Record<string, (request: never) => Promise<object | undefined> | object | undefined>;

/** Serves the calls of each service, by its full name in this folder's proto files. */
export async function serveGrpc(socket: string, services: Record<string, Calls>): Promise<void> {
  const files = ["csi.proto", "registration.proto"].map((name) => join(root, "dev/cluster", name));
  const definitions = loadSync(files, { longs: Number });
  const server = new Server();
  for (const [name, calls] of Object.entries(services)) {
    const handlers = Object.entries(calls).map(([call, handle]) => [
      call,
      async ({ request }: { request: never }, answer: sendUnaryData<object>): Promise<void> => {
        try {
          answer(null, (await handle(request)) ?? {});
        } catch (error) {
          const { code, description = String(error) } = error as Partial<RpcError>;
          answer({ code: CODES[code ?? "Internal"] ?? CODES.Internal, details: description });
        }
      },
    ]);
    server.addService(definitions[name] as ServiceDefinition, Object.fromEntries(handlers));
  }
  mkdirSync(dirname(socket), { recursive: true });
  rmSync(socket, { force: true });
  await promisify(server.bindAsync.bind(server))(`unix://${socket}`, ServerCredentials.createInsecure());
}

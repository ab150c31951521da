// Stands in for pulumi-language-nodejs: serves the calls that running a program needs, and no others.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { Server, ServerCredentials, type ServerUnaryCall, type sendUnaryData } from "@grpc/grpc-js";
import { LanguageRuntimeService } from "@pulumi/pulumi/proto/language_grpc_pb";
import { GetRequiredPluginsResponse, type RunRequest, RunResponse } from "@pulumi/pulumi/proto/language_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import "./end-with-engine";

/** The SDK's exit code for "failed, and the user has already been told why". */
const ALREADY_REPORTED = 32;
const engineAddress = process.argv.at(-1) ?? "";

function programArguments(request: RunRequest): string[] {
  const flags = {
    monitor: request.getMonitorAddress(),
    engine: engineAddress,
    organization: request.getOrganization(),
    project: request.getProject(),
    stack: request.getStack(),
    pwd: request.getPwd(),
    parallel: request.getParallel(),
  };
  return [
    createRequire(`${request.getPwd()}/`).resolve("@pulumi/pulumi/cmd/run"),
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    request.getInfo()?.getEntryPoint() || ".",
  ];
}

function programEnvironment(request: RunRequest): NodeJS.ProcessEnv {
  const options = request.getInfo()?.getOptions()?.toJavaScript() ?? {};
  return {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    ...(options.typescript === false ? {} : { PULUMI_NODEJS_TYPESCRIPT: "true" }),
    ...(options.tsconfig ? { PULUMI_NODEJS_TSCONFIG_PATH: String(options.tsconfig) } : {}),
    ...(options.nodeargs ? { NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} ${options.nodeargs}` } : {}),
  };
}

function run({ request }: ServerUnaryCall<RunRequest, RunResponse>, respond: sendUnaryData<RunResponse>): void {
  const program = spawn(process.execPath, programArguments(request), {
    cwd: request.getPwd(),
    env: programEnvironment(request),
    stdio: ["ignore", "inherit", "inherit"],
  });
  process.once("exit", () => program.kill("SIGKILL"));
  program.on("error", respond);
  program.on("exit", (code, signal) => {
    const response = new RunResponse();
    if (code === ALREADY_REPORTED) response.setBail(true);
    else if (code !== 0) response.setError(`Program exited with ${signal ?? `code ${code}`}`);
    respond(null, response);
  });
}

function answer<Response>(response: Response): (call: unknown, respond: sendUnaryData<Response>) => void {
  return (_call, respond) => respond(null, response);
}

const server = new Server();
server.addService(LanguageRuntimeService, {
  getPluginInfo: answer(new PluginInfo()),
  getRequiredPlugins: answer(new GetRequiredPluginsResponse()),
  run,
});
server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  process.stdout.write(`${port}\n`);
});

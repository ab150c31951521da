// Runs Pulumi for the commands that report on it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { DEFER_REFUSALS } from "../../pulumi/host/deferred-refusal";
import { quoted } from "../../util/wording";
import { type Host, parseOptions, UsageError } from "../command";
import { Unreadable } from "../input";
import { REPORT_OPTIONS, type Settings, settingsOf } from "./options";
import type { Source } from "./publish";

/** The flags that the report relies on. Pulumi lets a later `--json=false` undo an earlier `--json`. */
const UNDOING = /^(--(json|refresh|preview-only|show-sames|show-replacement-steps)|-\w*[jr])=(?!true$)/;

/** Splits a command line into the report's settings and what follows `--`. */
export function readCommandLine(args: readonly string[]): { settings: Settings; passedOn: string[] } {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const passedOn = args.slice(end + 1);
  const undoing = passedOn.find((arg) => UNDOING.test(arg));
  if (undoing) throw new UsageError(`${quoted(undoing)} would undo a flag that this command needs. Remove it.`);
  try {
    return { settings: settingsOf(parseOptions(args.slice(0, end), REPORT_OPTIONS, 0).values), passedOn };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(`${error.message} Pulumi's own options go after "--".`);
  }
}

export async function runPulumi(ran: "preview" | "refresh", flags: readonly string[], host: Host): Promise<Source> {
  const env = { ...host.env, PULUMI_ENABLE_STREAMING_JSON_PREVIEW: undefined, [DEFER_REFUSALS]: "1" };
  const child = spawn("pulumi", [ran, ...flags], { env, stdio: ["ignore", "pipe", "pipe"] });
  child.stderr.setEncoding("utf8").on("data", (chunk: string) => host.stderr.write(chunk));
  try {
    const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, "close")]);
    const failures = signal ? [`Pulumi was stopped by ${signal}. Run it again.`] : exitFailures(code);
    return { name: "Pulumi's output", read: async () => output, failures, ran };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const unstarted = new Unreadable(`cannot be run (${code}). Install the Pulumi CLI, and put it on PATH.`);
    return { name: "pulumi", read: () => Promise.reject(unstarted), failures: [], ran };
  }
}

export function exitFailures(code: number): string[] {
  return code === 0 ? [] : [`Pulumi exited with code ${code}. See its log.`];
}

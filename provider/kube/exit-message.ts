import { member, parseJson } from "../util/json";

/** What a Go program such as etcd prints when it gives up, as opposed to the help text or the stack that may follow. */
const COMPLAINT =
  /^(Error|panic):|flag provided but not defined|invalid (boolean )?value|unknown flag|bad flag syntax|flag needs an argument|"level":"(fatal|panic)"|^[\d :.-]+ C \| /;

/** The line that says why a container exited, from the end of its log. */
export function exitMessage(ended: { message?: string } | undefined): string | undefined {
  const lines = ended?.message?.trim().split("\n") ?? [];
  const line = lines.findLast((candidate) => COMPLAINT.test(candidate)) ?? lines.at(-1);
  const entry = parseJson(line ?? "");
  return [member(entry, "msg"), member(entry, "error")].filter(Boolean).join(": ") || line || undefined;
}

import { randomBytes } from "node:crypto";

export function unique(prefix: string) {
  return `${prefix}-${randomBytes(3).toString("hex")}`;
}

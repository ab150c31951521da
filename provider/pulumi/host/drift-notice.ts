// The JSON of a refresh can leave out what the provider read, so the provider also says it in a message.

const WORDS = " needs attention: ";

/** The cause for a resource that the refresh drops from state. */
export const GONE = "it no longer exists";

export function driftNotice(label: string, causes: readonly string[]): string {
  return `${label}${WORDS}${causes.join("; ")}.`;
}

/** The causes in such a message, or undefined for any other. */
export function causesIn(message: string): string | undefined {
  return new RegExp(`^\\w+ "[^"]*"${WORDS}(.+)\\.$`, "s").exec(message.trim())?.[1];
}

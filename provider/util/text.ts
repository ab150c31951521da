// The library is an ES module. It starts to load with this file, which is itself loaded only when a file is to be read.
const library = import("@exodus/bytes/encoding-lite.js");

/** What to say after the name of a file that `decodeText` rejects. */
export const NOT_TEXT = "is neither UTF-8 nor UTF-16 with a byte order mark. Save it as UTF-8.";

/** Decodes UTF-8, or UTF-16 after a byte order mark. Invalid bytes throw. */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  const { TextDecoder, getBOMEncoding } = await library;
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
}

// The library is an ES module. It starts to load with this file, which is itself loaded only when a file is to be read.
const library = import("@exodus/bytes/encoding-lite.js");

/** Decodes UTF-8, or UTF-16 after a byte order mark. Invalid bytes become U+FFFD, or throw if `fatal` is set. */
export async function decodeText(bytes: Uint8Array, options?: { fatal: boolean }): Promise<string> {
  const { TextDecoder, getBOMEncoding } = await library;
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", options).decode(bytes);
}

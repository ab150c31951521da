// The library is an ES module. It starts to load with this file, which is itself loaded only when a file is to be read.
const library = import("@exodus/bytes/encoding-lite.js");

/** Decodes as the Encoding Standard says: UTF-8, or UTF-16 after a byte order mark. Invalid bytes become U+FFFD. */
export async function decodeText(bytes: Uint8Array): Promise<string> {
  return (await library).legacyHookDecode(bytes);
}

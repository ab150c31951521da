/** Shorter values turn up in any sentence by chance, and are no credentials. */
const SHORTEST_CREDENTIAL = 4;

/** Hides values that may be credentials. For those that are known to be secrets, give `shortest` as 1. */
export function redact(text: string, values: readonly string[], shortest = SHORTEST_CREDENTIAL): string {
  const spellings = values
    .filter((value) => value.length >= shortest)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)])
    .filter((value) => text.includes(value))
    .sort((a, b) => b.length - a.length);
  const isWordAt = (whole: string, index: number): boolean => /[A-Za-z0-9]/.test(whole[index] ?? "");
  return spellings.reduce(
    (result, value) =>
      result.replaceAll(value, (found, at: number) =>
        isWordAt(result, at - 1) || isWordAt(result, at + found.length) ? found : "[hidden]",
      ),
    text,
  );
}

/** Shorter values turn up in any sentence by chance, and are no credentials. */
const MIN_LENGTH = 4;

/** Hides values in text that came from the cluster. The provider cannot tell which of its inputs are secret. */
export function redact(text: string, values: readonly string[]): string {
  const spellings = values
    .filter((value) => value.length >= MIN_LENGTH)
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

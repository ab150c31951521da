import editDistance from "leven";

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

const NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/** Spells out a small number, for a sentence in which digits could be mistaken for a field's value. */
export function inWords(amount: number): string {
  return NUMBERS[amount] ?? String(amount);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Another program's message, without its full stop, to go inside a sentence of ours. */
export function asClause(text: string): string {
  return text.trim().replace(/\.$/, "");
}

export function quoted(text: string): string {
  return JSON.stringify(text);
}

export function listed(items: readonly string[], conjunction = "and"): string {
  return items.length < 2 ? items.join("") : `${items.slice(0, -1).join(", ")} ${conjunction} ${items.at(-1)}`;
}

/** The first few items, and how many more there are. */
export function someOf(items: readonly string[], most = 3): string {
  const rest = items.length - most;
  return listed([...items.slice(0, most), ...(rest > 0 ? [`${rest} more`] : [])]);
}

function fold(text: string): string {
  return text.slice(0, 64).toLowerCase().replace(/[-_]/g, "");
}

/** The candidate most like a word, however far off. One that holds the word, or that the word holds, comes first. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const distance = (candidate: string): number => {
    const [a, b] = [fold(word), fold(candidate)];
    return editDistance(a, b) / Math.max(a.length, b.length) + (a.includes(b) || b.includes(a) ? 0 : 1);
  };
  return candidates.toSorted((a, b) => distance(a) - distance(b))[0];
}

/** ` Did you mean "x"?` for the candidate closest to a misspelt word, or nothing. */
export function suggestion(word: string, candidates: readonly string[]): string {
  const [best] = candidates
    .map((candidate) => ({ candidate, edits: editDistance(fold(word), fold(candidate)) }))
    .filter(({ candidate, edits }) => edits <= Math.max(1, candidate.length / 3))
    .sort((a, b) => a.edits - b.edits);
  return best ? ` Did you mean ${quoted(best.candidate)}?` : "";
}

/** One of several processes that share a run. */
export interface Shard {
  /** From 0. */
  index: number;
  count: number;
}

/** Reads a variable such as `1/2`. Without it, this process does everything. */
export function shardIn(variable: string): Shard {
  const text = process.env[variable] || "1/1";
  const [number, count] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (!(number >= 1 && number <= count)) throw new Error(`${variable} is "${text}". Give a part such as 1/2 or 2/2.`);
  return { index: number - 1, count };
}

export const isIn = ({ index, count }: Shard, position: number) => position % count === index;

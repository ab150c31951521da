/** A Kubernetes quantity as an exact count of billionths, the finest unit that the API server keeps. */
export type Quantity = bigint;

const ONE = 10n ** 9n;
const BINARY = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((unit, i) => [unit, ONE * 1024n ** BigInt(i + 1)] as const);
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].map((unit, i) => [unit, 1000n ** BigInt(i)] as const);
const UNITS = new Map<string, bigint>([...BINARY, ...DECIMAL]);
const SYNTAX = /^\+?(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:[eE]([+-]?\d{1,2})|([A-Za-z]{0,2}))$/;

/** Undefined unless the value is a quantity of zero or more. */
export function parseQuantity(value: unknown): Quantity | undefined {
  const match = typeof value === "string" || typeof value === "number" ? SYNTAX.exec(String(value)) : null;
  if (!match) return undefined;
  const [, whole = "", fraction = "", exponent = "0", suffix = ""] = match;
  const unit = UNITS.get(suffix);
  if (unit === undefined) return undefined;
  const power = Number(exponent) - fraction.length;
  const scaled = BigInt(whole + fraction) * unit * 10n ** BigInt(Math.max(power, 0));
  const divisor = 10n ** BigInt(Math.max(-power, 0));
  return (scaled + divisor - 1n) / divisor;
}

/** The canonical spelling, which is the one with the fewest digits. Equal quantities therefore give equal text. */
export function formatQuantity(quantity: Quantity): string {
  if (quantity === 0n) return "0";
  const exact = [...UNITS].filter(([, size]) => quantity % size === 0n);
  const [unit, size] = exact.reduce((best, next) => (next[1] > best[1] ? next : best));
  return `${quantity / size}${unit}`;
}

/** Whole bytes, and zero for what is absent. */
export function bytesOf(value: unknown): bigint {
  return ((parseQuantity(value) ?? 0n) + ONE - 1n) / ONE;
}

export function formatBytes(bytes: bigint): string {
  return formatQuantity(bytes * ONE);
}

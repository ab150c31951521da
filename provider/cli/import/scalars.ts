// How kubectl reads an unquoted value: YAML 1.1 without timestamps or base 60.

const NULL = /^(~|null|Null|NULL)$/;
const TRUE = /^([yY]|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^([nN]|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const LONGEST_NUMBER = 80;

/** Gives undefined for plain text. An integer that is too large for a number comes back as a string of digits. */
export function readScalar(spelling: string): null | boolean | number | string | undefined {
  if (NULL.test(spelling)) return null;
  if (TRUE.test(spelling)) return true;
  if (FALSE.test(spelling)) return false;
  if (spelling.length > LONGEST_NUMBER || !/^[-+.\d]/.test(spelling)) return undefined;
  const plain = spelling.replaceAll("_", "");
  const [, sign, digits] = INTEGER.exec(plain) ?? [];
  if (digits !== undefined) {
    const integer = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
  }
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

/** Returns what is wrong with the text, if anything. */
export type Rule = (text: string) => string | undefined;

const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const NAME_PART = /^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;

const isSubdomain = (text: string): boolean => text.length <= 253 && text.split(".").every((part) => LABEL.test(part));
const isNamePart = (text: string): boolean => text.length <= 63 && NAME_PART.test(text);

export const dnsSubdomain: Rule = (text) =>
  isSubdomain(text)
    ? undefined
    : 'must be at most 253 lowercase letters, digits, "-" and ".", and start and end with a letter or digit.';

export const dnsLabel: Rule = (text) =>
  text.length <= 63 && LABEL.test(text)
    ? undefined
    : 'must be at most 63 lowercase letters, digits and "-", and start and end with a letter or digit.';

/**
 * The rule for a name that prefixes Service and pod names, and so must be shorter than their limit of 63 characters.
 */
export function serviceStem(maxLength: number): Rule {
  return (text) =>
    text.length <= maxLength && LABEL.test(text) && /^[a-z]/.test(text)
      ? undefined
      : `must be at most ${maxLength} lowercase letters, digits and "-", start with a letter and end with a letter or digit.`;
}

export const qualifiedName: Rule = (text) => {
  const slash = text.indexOf("/");
  return isNamePart(text.slice(slash + 1)) && (slash < 0 || isSubdomain(text.slice(0, slash)))
    ? undefined
    : 'must be a name such as "example.com/name": an optional DNS prefix and "/", then at most 63 letters, digits, "-", "_" and ".".';
};

export const qualifiedNameInAnyCase: Rule = (text) => qualifiedName(text.toLowerCase());

export const labelValue: Rule = (text) =>
  text === "" || isNamePart(text)
    ? undefined
    : 'must be at most 63 letters, digits, "-", "_" and ".", and start and end with a letter or digit. Use an annotation for other text.';

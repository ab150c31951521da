// Credentials that nobody has marked as secrets, known by their names or by their shape.

export const SECRET = "[secret]";

const NAME =
  "(?:pass[-_]?(?:word|wd|phrase)|token|client[-_]?secret|(?:user|access|secret|api|account|private)[-_]?key)";
/** As command-line options these words hold the credential itself, whereas as keys they usually name a Secret. */
const OPTION = `(?:${NAME}|(?<![a-z])(?:secret|pass|pwd|sig))`;
const QUOTED = String.raw`\\".*?\\"|".*?(?<!\\)"|'.*?'`;
/** A credential can hold any character, so it runs on to a space, the next option or a closing quote. */
const BARE = String.raw`\S+?(?=\s|$|[,;&][\w.-]+=|"(?:[\s,.:)\]}]|$))`;

/** In each, the first group is the credential, and it ends the match. */
const SHAPES: readonly RegExp[] = [
  // The first is `password=x`, and the second is `--password x`.
  `${OPTION} ?= ?(${QUOTED}|${BARE})`,
  String.raw`(?<![\w-])--?[\w-]{0,60}${NAME} +(?!-)(${QUOTED}|${BARE})`,
  // In JSON and YAML. More words after the colon make it a sentence, such as "password: must be a string".
  String.raw`${NAME}\\?["']?: ?(${QUOTED}|(?![^\s,;}]{0,30} \w)[^\s,;}]+)`,
  // In a URL, unless what follows the colon is a port.
  String.raw`://[^\s/:]{0,200}:(?!\d+[/,])(\S{1,1000})(?=@)`,
  String.raw`https?://([^\s/:@]{1,1000})(?=@)`,
  // Without a scheme, as in a DSN. An image's tag and digest look the same.
  String.raw`(?<![^\s"'=,])[\w.-]{1,200}:([^\s:@/]{1,1000})(?=@(?!sha\d+:))`,
  String.raw`--user[= ][^\s:]{1,200}:(${BARE})`,
  String.raw`authorization\\?["']?[:=] ?\\?["']?(?:basic|bearer) ([\w.~+/=-]+)`,
  "PRIVATE KEY-----(?<=BEGIN[A-Z ]{1,40}-----)([^-]+)",
].map((shape) => new RegExp(shape, "gim"));

const ENDS_IN_NAME = new RegExp(`${NAME}$`, "i");

/** Whether a key's name suggests that its value is a credential, and not the name of a Secret that holds one. */
export function namesCredential(key: string): boolean {
  return ENDS_IN_NAME.test(key.replace(/[-_]/g, ""));
}

/** Every shape needs one of these, and most of a preview's strings have none. */
const PUNCTUATION = /[:=\s]/;

export function credentialsIn(text: string): string[] {
  if (!PUNCTUATION.test(text)) return [];
  const found = SHAPES.flatMap((shape) => [...text.matchAll(shape)]);
  return found.map(([, credential = ""]) => credential.replace(/^["']|["']$/g, ""));
}

export function maskCredentials(text: string): string {
  if (!PUNCTUATION.test(text)) return text;
  const mask = (match: string, credential: string): string => match.slice(0, -credential.length) + SECRET;
  return SHAPES.reduce((masked, shape) => masked.replace(shape, mask), text);
}

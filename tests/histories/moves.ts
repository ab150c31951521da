// A history as plain data, and how one is drawn.

import fc from "fast-check";
import { isClass } from "./class-kinds";
import { subjectOf } from "./class-subjects";
import { BACKUPS, type Field, SNAPSHOTS, type Subject, TLS } from "./subjects";

export type Edit = { move: "edit"; path: string; value: unknown };

export type Change =
  | Edit
  /** Goes back to the program that was last applied. */
  | { move: "undo" }
  /** Gives the resource another name, and keeps the object's. */
  | { move: "rename"; with: "alias" | "adopt" | "nothing" }
  /** Takes the resource out of the program, or puts it back. */
  | { move: "remove" }
  | { move: "drift"; what: Drift; which: number }
  | { move: "fault"; what: Fault }
  | { move: "lift" }
  /** Imports the state that an earlier update left, counted back from the last one that succeeded. */
  | { move: "import"; back: number }
  /** Runs the CronJob's Job by hand. `$now` in its name stands for the time in epoch seconds. */
  | { move: "snapshot"; job: string }
  /** Time passes until a certificate is due, or until the CronJob starts a Job. */
  | { move: "wait"; until: "renewal" | "schedule" };

const DRIFT = ["patch", "their label", "our label", "strip marks", "delete primary"] as const;
const CLASS_DRIFT = ["make anew", "patch volume"] as const;
const ETCD_DRIFT = [
  "delete Service",
  "delete pod",
  "unlabel pod",
  "grow claim",
  "delete claim",
  "delete claims",
  "delete namespace",
  "remove member",
] as const;
export type Drift = (typeof DRIFT | typeof CLASS_DRIFT | typeof ETCD_DRIFT)[number] | "delete CronJob";

const FAULTS = ["stalled growth", "class cannot expand", "limit range", "quota"] as const;
export type Fault = (typeof FAULTS)[number] | "alarm";

export interface Kill {
  /** Counted from zero. */
  write: number;
  /** Whether the write reaches the server. */
  lands: boolean;
}

export type Command =
  | { move: "up"; refresh?: boolean; replace?: boolean; continueOnError?: boolean; kill?: Kill }
  | { move: "destroy"; refresh?: boolean; kill?: Kill }
  | { move: "refresh" }
  /** A stack of the same name in another backend runs `up` and `destroy` on the same program. */
  | { move: "namesake" }
  /** `destroy` with credentials for another cluster that has the same CA. */
  | { move: "wrong cluster" };

export interface History {
  type: string;
  /** The first program. */
  start: Edit[];
  /** Whether that has been applied before the first round. */
  applied: boolean;
  rounds: { changes: Change[]; command: Command }[];
  /** Once all faults are lifted, this has to succeed. */
  ending: "up" | "destroy" | "none";
  /** How long a request to the model takes. */
  latencyMs: number;
}

export interface Scope {
  isModel: boolean;
  maxRounds: number;
}

const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const sometimes = (percent: number) => fc.integer({ min: 0, max: 99 }).map((roll) => roll >= 100 - percent);
const someOf = <T>(items: readonly T[], count: number, seed: number) =>
  fc.sample(fc.shuffledSubarray([...items], { minLength: count, maxLength: count }), {
    seed,
    numRuns: 1,
    unbiased: true,
  })[0];
const edit = (path: string, value: unknown): Edit => ({ move: "edit", path, value });

const editsTo = (path: string, values: unknown[]) => fc.constantFrom(...values.map((value) => edit(path, value)));
const waiting = (until: "renewal" | "schedule") => fc.constant<Change>({ move: "wait", until });
const perhaps = (...edits: fc.Arbitrary<Edit>[]) =>
  fc.tuple(...edits.map((one) => fc.option(one, { freq: 2 }))).map((all) => all.filter(Boolean));

const drifting = (...kinds: Drift[]) =>
  fc.record({ move: fc.constant("drift" as const), what: fc.constantFrom(...kinds), which: fc.nat(2) });
const all = (...changes: fc.Arbitrary<Change>[]) => fc.tuple(...changes);

const tls = editsTo("tls", [false, false, null, null, ...TLS]);
const backup = editsTo("backup", [null, ...BACKUPS]);
const restoreFrom = editsTo("restoreFrom", [null, ...SNAPSHOTS]);
const retention = editsTo("volumeRetention", ["Retain", "Delete"]);
const upgrade = editsTo("image", ["gcr.io/etcd-development/etcd:v3.7.0"]);
const migration = editsTo("allowVolumeMigration", [true]);
const otherClass = editsTo("dataVolumeClaimTemplate.storageClassName", ["$id-slow", "$id-slow", "$id-fast"]);
const staleState = fc.record({ move: fc.constant("import" as const), back: fc.constantFrom(1, 1, 0, 2) });
const byHand = fc.record({ move: fc.constant("snapshot" as const), job: fc.constantFrom("$now", "1", "by-hand") });

/** TLS, members, a move and the image in one update. Each is left out of one mix in four. */
const mix = fc
  .tuple(
    ...[
      all(editsTo("tls", [{}, {}, false, { caGeneration: 2 }])),
      all(editsTo("replicas", [1, 3, 3, 5])),
      all(migration, otherClass),
      all(
        editsTo(
          "image",
          ["v3.6.15", "v3.7.0"].map((tag) => `gcr.io/etcd-development/etcd:${tag}`),
        ),
      ),
    ].map((part) => fc.option(part, { freq: 4, nil: [] })),
  )
  .map((parts) => parts.flat());

interface Theme {
  start: fc.Arbitrary<Edit[]>;
  /** The changes of a first round, whose `up` nothing disturbs. */
  opening?: fc.Arbitrary<Change[]>;
  /** Changes that come together. */
  changes: fc.Arbitrary<Change[]>;
}

const RETENTION: Theme = {
  start: fc.constant([]),
  // A state is only stale once another update has succeeded.
  opening: weighted([1, all(retention)], [1, fc.constant([])]),
  changes: weighted<Change[]>(
    [3, all(retention)],
    [2, all(staleState)],
    [1, all(staleState, fc.constant({ move: "remove" }))],
    [2, all(drifting("delete namespace", "delete namespace", "delete primary", "delete claims", "patch"))],
  ),
};

/** An EtcdLockserver in the model may have one of these, from which half of its changes come. */
const THEMES: Theme[] = [
  RETENTION,
  { start: perhaps(tls), changes: mix },
  { start: perhaps(tls), changes: all(weighted<Change>([5, tls], [1, waiting("renewal")])) },
  {
    start: fc.tuple(perhaps(tls), editsTo("backup", BACKUPS)).map((parts) => parts.flat()),
    changes: weighted<Change[]>(
      [3, all(backup)],
      [3, weighted<Change[]>([1, all(upgrade)], [1, all(otherClass)], [1, all(migration, otherClass)])],
      [3, all(waiting("schedule"))],
      [2, all(waiting("schedule"), waiting("schedule"))],
      [3, all(waiting("schedule"), byHand)],
      [1, all(drifting("delete CronJob", "delete namespace"))],
      [1, all(tls)],
    ),
  },
  {
    start: perhaps(tls, backup),
    changes: all(
      weighted<Change>([6, restoreFrom], [2, drifting("delete claims")], [3, waiting("schedule")], [1, tls]),
    ),
  },
];

function themesOf(type: string, { isModel }: Scope): (Theme | undefined)[] {
  if (isClass(type)) return [undefined];
  return isModel && type === "EtcdLockserver"
    ? [...THEMES, undefined, undefined]
    : [RETENTION, ...Array(3).fill(undefined)];
}

/**
 * Each history keeps to a few fields and a few kinds of drift, which `seed` picks. Drawn from all of them, the moves
 * would seldom meet: a key has to be added before its removal can be missed.
 */
export function histories(type: string, seed: number, scope: Scope): fc.Arbitrary<History> {
  const subject = subjectOf(type);
  const focus = someOf(subject.fields, 2, seed);
  const [theme] = someOf(themesOf(type, scope), 1, seed + 3);
  const usual = all(changesTo(subject, focus, seed, scope));
  const changes = theme ? weighted<Change[]>([1, usual], [1, theme.changes]) : usual;
  const round = fc
    .tuple(fc.array(changes, { maxLength: 3, size: "max" }), trouble(subject), commands(scope))
    .map(([some, more, command]) => ({ changes: [...some.flat(), ...more], command }));
  const valuesOf = ({ path, values }: Field) => fc.constantFrom(...values.map((value) => edit(path, value)));
  const members = fc.constantFrom(1, 3);
  const start = fc.tuple(
    subject.members ? members.map((count) => [edit(subject.members, count)]) : fc.constant([]),
    isClass(type)
      ? fc.constant([])
      : sometimes(60).map((deletes) => (deletes ? [edit("volumeRetention", "Delete")] : [])),
    fc.array(valuesOf(focus[0]), { maxLength: 1 }),
    theme?.start ?? fc.constant([]),
  );
  const opening = (theme?.opening ?? fc.constant([])).map((some): History["rounds"] =>
    some.length > 0 ? [{ changes: some, command: { move: "up" } }] : [],
  );
  const rounds = fc.array(round, { minLength: 1, maxLength: scope.maxRounds, size: "max" });
  return fc.record({
    type: fc.constant(type),
    start: start.map((parts) => applicable(parts.flat())),
    applied: sometimes(25).map((isNew) => !isNew),
    rounds: fc.tuple(opening, rounds).map((parts) => parts.flat()),
    ending: fc.constantFrom("up", "destroy"),
    latencyMs: fc.constantFrom(0, 10, 60),
  });
}

/** The first program has to be valid, and a backup needs the client Service. */
function applicable(start: Edit[]) {
  const hasBackup = start.some(({ path, value }) => path === "backup" && value);
  return start.filter(({ path }) => !hasBackup || path !== "createClientService");
}

function changesTo(subject: Subject, focus: Field[], seed: number, { isModel }: Scope): fc.Arbitrary<Change> {
  const isEtcd = !isClass(subject.type);
  const editsOf = ({ path, values, modelValues = [], breaking = [] }: Field) =>
    fc.constantFrom(...[...values, ...breaking, ...(isModel ? modelValues : [])].map((value) => edit(path, value)));
  const core = subject.core.flatMap((path) => subject.fields.filter((field) => field.path === path));
  const drift = someOf([...DRIFT, ...(isEtcd ? ETCD_DRIFT : CLASS_DRIFT)], 2, seed + 1);
  const [fault] = someOf<Fault>([...FAULTS, FAULTS[0], ...(isModel ? ["alarm" as const] : [])], 1, seed + 2);
  return weighted<Change>(
    [7, weighted(...core.map((one, i): [number, fc.Arbitrary<Edit>] => [i === 0 ? 3 : 1, editsOf(one)]))],
    [6, fc.oneof(...focus.map(editsOf))],
    [2, fc.constant({ move: "undo" })],
    [2, fc.record({ move: fc.constant("rename"), with: fc.constantFrom("alias", "adopt", "nothing") })],
    [1, fc.constant({ move: "remove" })],
    [1, staleState],
    [3, drifting(...drift)],
    [isEtcd ? 3 : 0, fc.constant({ move: "fault", what: fault })],
    [isEtcd ? 1 : 0, fc.constant({ move: "lift" })],
  );
}

/** Changes after which an update times out. They would be too rare by chance. */
function trouble({ type, core, fields }: Subject): fc.Arbitrary<Change[]> {
  if (isClass(type)) return fc.constant([]);
  const { path, breaking } = fields.find((field) => field.breaking);
  const stalled = (size: string): Change[] => [{ move: "fault", what: "stalled growth" }, edit(core[0], size)];
  return weighted<Change[]>(
    [16, fc.constant([])],
    [3, fc.constantFrom("20Gi", "30Gi").map(stalled)],
    [2, fc.constant([edit(path, breaking[0])])],
  );
}

function commands({ isModel }: Scope): fc.Arbitrary<Command> {
  const write = weighted([3, fc.nat(1)], [2, fc.nat(4)], [1, fc.nat(9)], [1, fc.nat(30)]);
  const kill = weighted<Kill | undefined>([3, fc.constant(undefined)], [2, fc.record({ write, lands: fc.boolean() })]);
  const refresh = sometimes(35);
  return weighted<Command>(
    [30, fc.record({ move: fc.constant("up"), refresh, replace: sometimes(15), continueOnError: sometimes(20), kill })],
    [3, fc.constant({ move: "refresh" })],
    [4, fc.record({ move: fc.constant("destroy"), refresh, kill })],
    [1, fc.constant({ move: "namesake" })],
    [isModel ? 1 : 0, fc.constant({ move: "wrong cluster" })],
  );
}

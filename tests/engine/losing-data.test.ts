// The ways to lose data or a secret that depend on the engine itself. One stack carries them all, step by step.
import { Site } from "../faults/etcd-site";
import { ETCD_LOCKSERVER } from "../faults/etcd-subjects";
import { secret } from "../support/description";
import { Stack } from "../support/engine";
import { reportOf } from "../support/gate";
import { failure } from "../support/lifecycle";

const DELETE = { volumeRetention: "Delete" };
const NEVER_STARTS = { image: "gcr.io/etcd-development/missing-etcd:v3.6.14" };
const IMPATIENT = { customTimeouts: { update: "10s" } };
const [WORD, NUMBER] = ["correct-horse-battery", "73519246"];
const DASHED = { ...DELETE, extraFlags: { "--snapshot-count": secret(NUMBER) } };

const NAMES = ["consenting", "leaking", "adopted", "aliased", "moved"] as const;
const sites = {} as Record<(typeof NAMES)[number], Site>;
const before = {} as Record<(typeof NAMES)[number], Awaited<ReturnType<Site["identity"]>>>;
let stack: Stack;

const first = () => ({
  consenting: sites.consenting.declare(),
  leaking: sites.leaking.declare(),
  adopted: sites.adopted.declare(DELETE),
  "once-aliased": sites.aliased.declare(DASHED),
  moved: sites.moved.declare(DELETE),
});

/** The edits that failed are undone or mended, and `consenting` is removed. */
const mended = () => ({
  leaking: sites.leaking.declare(),
  adopter: sites.adopted.declare({ ...DELETE, adopt: true }),
  aliased: sites.aliased.declare(DASHED, { aliases: [{ name: "once-aliased" }] }),
  moved: sites.moved.declare(DELETE),
});

beforeAll(async () => {
  for (const name of NAMES) sites[name] = await Site.prepare(ETCD_LOCKSERVER, { allowVolumeExpansion: false });
  stack = new Stack();
  await stack.up(first(), { flags: ["--parallel=16"] });
  for (const name of NAMES) {
    await sites[name].fill();
    before[name] = await sites[name].identity();
  }
});
afterAll(() => Promise.all(Object.values(sites).map((site) => site.remove())));

test("a stack of the same name in another backend is refused at preview", async () => {
  const errors = await failure(new Stack({ project: stack.project }), "preview", { moved: first().moved });
  expect(errors).toMatch(/another backend.*adopt: "force"/s);
});

test("under --continue-on-error, the data survives an adoption that fails", async () => {
  const extraEnv = [{ name: "PASSWORD", value: secret(WORD) }];
  const result = await stack.up(
    {
      ...mended(),
      consenting: sites.consenting.declare({ ...DELETE, ...NEVER_STARTS }, IMPATIENT),
      leaking: sites.leaking.declare({ extraEnv, ...NEVER_STARTS }, IMPATIENT),
      adopter: sites.adopted.declare({ ...DELETE, adopt: true, size: "20Gi" }),
    },
    { mayFail: true, flags: ["--continue-on-error", "--parallel=16"] },
  );
  expect(result.errors("adopter")).toMatch(/expan/i);
  for (const name of ["consenting", "leaking"]) {
    expect(result.errors(name)).toMatch("in time");
    expect(JSON.stringify(await sites[name].main())).toContain(NEVER_STARTS.image);
  }
  await sites.adopted.expectUntouched(before.adopted);
});

test("after the failed update, the report counts no loss and shows no secret, and the claims are kept", async () => {
  const { adopter: _adopter, ...program } = { ...mended(), adopted: first().adopted };
  const failed = stack.stateText();
  const preview = await stack.preview(program, { refresh: true });
  const report = await reportOf(preview);
  await stack.refresh();
  const places = { failed, preview: preview.stdout, report: report.text, refreshed: stack.stateText() };
  expect(Object.keys(places).filter((place) => [WORD, NUMBER].some((text) => places[place].includes(text)))).toEqual(
    [],
  );
  expect([preview.changes.consenting, report.losesData]).toEqual(["delete", false]);

  await stack.up(mended());
  await sites.consenting.expectOnly(before.consenting.claims);
  await sites.adopted.expectUntouched(before.adopted);
  expect(JSON.stringify(await sites.leaking.pods())).not.toContain(WORD);
});

test("--replace works after an alias, and keeps the claims of an etcd that moves and sets Retain", async () => {
  const program = { ...mended(), moved: sites.moved.declare({ metadata: { name: "other" } }) };
  const { changes } = await stack.up(program, { replace: ["aliased", "moved"] });
  expect(changes).toEqual({ aliased: "replace", moved: "replace" });
  await sites.aliased.expectUntouched(before.aliased);
  await sites.moved.expectKept(before.moved.claims);
  expect((await stack.preview(program, { refresh: true })).changes).toEqual({});
});

import { lostMarks, marksOf, requireWritable, standingOf } from "../../provider/core/ownership";

const me = { stack: "shop/prod", resource: "fast", token: "fresh", stored: { token: "stored", uid: "uid-1" } };
const markedBy = (owner: object) => ({ metadata: { uid: "uid-2", annotations: marksOf({ ...me, ...owner }) } });

const objects = {
  ours: markedBy({ token: "stored" }),
  reborn: markedBy({ token: "lost" }),
  sibling: markedBy({ token: "other", resource: "slow" }),
  unmarked: { metadata: { uid: "uid-2" } },
  foreign: markedBy({ token: "other", stack: "shop/dev" }),
};

test.each(Object.entries(objects))("an object's marks tell that it is %s", (standing, object) => {
  expect(standingOf(object, me)).toBe(standing);
});

test("an object that lost its marks is still ours while its UID is the stored one", () => {
  expect(standingOf({ metadata: { uid: "uid-1" } }, me)).toBe("ours");
});

test.each([
  [undefined, ["ours", "reborn"]],
  [true, ["ours", "reborn", "sibling", "unmarked"]],
  ["force", ["ours", "reborn", "sibling", "unmarked", "foreign"]],
] as const)("adopt: %s may write to objects that are %j", (adopt, writable) => {
  for (const [standing, object] of Object.entries(objects)) {
    const write = () => requireWritable("The class", object, { ...me, adopt });
    if ((writable as readonly string[]).includes(standing)) expect(write()).toBe(standing);
    else expect(write).toThrow(/^The class .* adopt: /);
  }
});

test("a refresh notices a lost token, and names the stack that took the object", () => {
  expect(lostMarks(markedBy({}), me)).toBeUndefined();
  expect(lostMarks(objects.unmarked, me)).toContain("ownership marks");
  expect(lostMarks(objects.foreign, me)).toContain("shop/dev");
});

import { lostMarks, ownershipOf, whyNotWritable, withMarks } from "../../provider/core/ownership";

const me = { stack: "shop/prod", resource: "fast", token: "fresh", stored: { token: "stored", uid: "uid-1" } };
const markedBy = (owner: object) => ({ metadata: { uid: "uid-2", annotations: withMarks({}, { ...me, ...owner }) } });

const objects = {
  ours: markedBy({ token: "stored" }),
  unrecorded: markedBy({ token: "lost" }),
  sibling: markedBy({ token: "other", resource: "slow" }),
  unmarked: { metadata: { uid: "uid-2" } },
  foreign: markedBy({ token: "other", stack: "shop/dev" }),
};

test.each(Object.entries(objects))("an object's marks tell that it is %s", (ownership, object) => {
  expect(ownershipOf(object, me)).toBe(ownership);
});

test("an object that lost its marks is still ours while its UID is the stored one", () => {
  expect(ownershipOf({ metadata: { uid: "uid-1" } }, me)).toBe("ours");
});

test.each([
  [undefined, ["ours", "unrecorded"]],
  [true, ["ours", "unrecorded", "sibling", "unmarked"]],
  ["force", ["ours", "unrecorded", "sibling", "unmarked", "foreign"]],
] as const)("adopt: %s may write to objects that are %j", (adopt, writable) => {
  for (const [ownership, object] of Object.entries(objects)) {
    const refusal = whyNotWritable("The class", object, { ...me, adopt });
    if ((writable as readonly string[]).includes(ownership)) expect(refusal).toBeUndefined();
    else expect(refusal).toMatch(/^The class .* adopt: /);
  }
});

test("a refresh notices a lost token, and names the stack that took the object", () => {
  expect(lostMarks(markedBy({}), me)).toBeUndefined();
  expect(lostMarks(objects.unmarked, me)).toContain("ownership marks");
  expect(lostMarks(objects.foreign, me)).toContain("shop/dev");
});

import fc from "fast-check";
import { nextRestart, type RolloutMember } from "../../provider/etcd/shared/roll";

/** A state for each member. A trailing "!" means that it runs old settings. */
const membersOf = (text: string) =>
  text.split(" ").map((word, i) => ({ name: String(i), state: word.replace("!", ""), outdated: word.endsWith("!") }));

test.each([
  ["ready! ready! ready!", { name: "2" }],
  ["ready! ready! moving", undefined],
  ["ready! ready! down", undefined],
  ["ready! ready! running", undefined],
  ["down! ready! ready!", { name: "0" }],
  ["running! ready! ready!", { name: "0" }],
  ["running! running! running!", { name: "2", onceSteady: true }],
  ["running! running! moving", undefined],
  ["running! running! down", undefined],
  ["running! running! running", { name: "1", onceSteady: true }],
  ["running! down down", { name: "0" }],
])("with members that are %s, the next restart is %j", (members, expected) => {
  expect(nextRestart(membersOf(members) as RolloutMember[])).toEqual(expected);
});

test("no restart takes a voter from a quorum that has lost one already", () => {
  const member = fc.record({ state: fc.constantFrom("ready", "running", "down", "moving"), outdated: fc.boolean() });
  const clusters = fc.constantFrom(3, 5, 7).chain((size) => fc.array(member, { minLength: size, maxLength: size }));
  const property = fc.property(clusters, (drawn) => {
    const members = drawn.map((one, i) => ({
      ...one,
      name: String(i),
      outdated: one.outdated && one.state !== "moving",
    }));
    const chosen = members.find(({ name }) => name === nextRestart(members as RolloutMember[])?.name);
    const voters = members.filter(({ state }) => state === "ready" || state === "running");
    if (!chosen || !voters.includes(chosen) || voters.length <= members.length / 2) return;
    expect(voters).toHaveLength(members.length);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

import { changesBetween } from "../../provider/core/changes";
import { normalise } from "../../provider/core/normalise";
import { definitionOf } from "../../provider/resources";
import { UNKNOWN } from "../../provider/util/json";
import { argsOf } from "../model/lockserver";

const definition = definitionOf("EtcdLockserver");

function valuesOf(settings: object) {
  const { values, faults } = normalise(definition.table, argsOf(settings));
  expect(faults).toEqual([]);
  return values;
}

function impactOf(before: object, after: object, facts = {}, replaces = false) {
  const [values, wanted] = [valuesOf(before), valuesOf(after)];
  const applied = { values, uid: "uid", token: "ours", declared: {}, facts };
  return definition.impact({
    applied,
    wanted,
    changes: changesBetween(definition.table, values, wanted),
    replaces,
  });
}

const keeping = (keep: unknown) => ({ backup: { schedule: "0 * * * *", claimName: "snapshots", keep } });

test.each([
  [24, 1, /deletes up to 23 scheduled snapshots/],
  [24, undefined, /deletes up to 17 scheduled snapshots/],
  [24, UNKNOWN, /If backup.keep turns out lower/],
])("backup.keep from %s to %s is data loss", (from, to, note) => {
  const { dataLoss, notes, consequences } = impactOf(keeping(from), keeping(to));
  expect([dataLoss, notes.join()]).toEqual(["deletion", expect.stringMatching(note)]);
  expect(consequences.backup ?? "").not.toMatch("not moved");
});

test.each([
  [keeping(1), keeping(24)],
  [keeping(24), {}],
  [{}, keeping(1)],
])("a backup that goes from %j to %j loses no snapshot", (before, after) => {
  expect(impactOf(before, after).dataLoss).toBeUndefined();
});

const DELETE = { volumeRetention: "Delete" };
const RESTORE = { restoreFrom: { claimName: "snapshots", file: "monday.db" } };

test.each<[string, object, object, boolean, string, RegExp]>([
  ["a restore with consent", {}, { ...DELETE, ...RESTORE }, true, "deletion", /by now are deleted, with whatever/],
  ["a restore without consent", {}, RESTORE, true, "lost", /restores it from a snapshot\.$/],
  ["a forced replace", DELETE, DELETE, true, "lost", /accepts an empty etcd\.$/],
  ["fewer members", { ...DELETE, replicas: 3 }, { ...DELETE, replicas: 1 }, false, "deletion", /removed members/],
  ["a new consent", {}, DELETE, false, "lost", /deletes nothing yet/],
  ["a move", {}, { size: "1Gi", allowVolumeMigration: true }, false, "lost", /claims? .*replaced/],
])("a loss in state does not hide %s", (_edit, before, after, replaces, kind, note) => {
  const { dataLoss, notes } = impactOf(before, after, { lost: true }, replaces);
  expect([dataLoss, notes[0], notes.join()]).toEqual([
    kind,
    expect.stringMatching(/^It has lost all of its volumes/),
    expect.stringMatching(note),
  ]);
});

const [TLS, POLICY] = [{ tls: {} }, { createNetworkPolicy: true }];
const from = (...apps: string[]) => ({
  ...POLICY,
  allowedClients: apps.map((app) => ({ podSelector: { matchLabels: { app } } })),
});

test.each<[string, object, object, RegExp]>([
  ["TLS goes", TLS, { tls: false }, /^Every pod in the cluster can now read and write all of its data, in plain HTTP/],
  ["TLS goes behind a policy", { ...TLS, ...POLICY }, POLICY, /^Every pod of its namespace can now read and write/],
  ["plain clients are let in", TLS, { tls: { allowPlainClients: true } }, /^Every pod in the cluster can now read/],
  ["the policy goes", POLICY, {}, /^Every pod in the cluster can now read and write/],
  [
    "the policy goes under TLS",
    { ...TLS, ...POLICY },
    TLS,
    /^Every pod in the cluster .* needs only a client certificate/,
  ],
  ["the list of clients goes", from("a"), POLICY, /^Every pod of its namespace can now/],
  ["a client is added", from("a"), from("a", "b"), /^Every client in allowedClients can now/],
  ["TLS is not known yet", TLS, { tls: UNKNOWN }, /may now be able to read/],
  ["a client is removed", from("a", "b"), from("a"), /^$/],
  ["TLS comes beside plain HTTP", {}, { tls: { allowPlainClients: true } }, /^$/],
  ["the CA changes", TLS, { tls: { caGeneration: 2 } }, /^$/],
  ["the policy comes", {}, from("a"), /^$/],
])("who can connect when %s", (_edit, before, after, sentence) => {
  expect(impactOf(before, after).exposure ?? "").toMatch(sentence);
});

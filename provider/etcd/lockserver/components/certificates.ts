// The Secrets that hold the certificates. The rules for them are in tls/.

import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { annotationOn, labelSelectorOf, named, namesOf } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { WRITING } from "../../../core/plan";
import { getEach, type ReadApi } from "../../../core/reader";
import { ifPermitted } from "../../../kube/errors";
import { SECRETS, type Secret } from "../../../kube/objects";
import { equal, type Json, member } from "../../../util/json";
import { listed } from "../../../util/wording";
import { rootSecretName } from "../../client/login";
import { TLS_RECORD } from "../../client/mounted-tls";
import { QUOTA_RECORD } from "../../shared/settings";
import type { Lockserver } from "../model/live";
import { selectorOf } from "../model/names";
import { askedPassword, userSecretsOf } from "../model/users";
import { certificateTroubles } from "../tls/expiry";
import { askedTls, issuedNames, secretNamesOf, tlsArgumentFor } from "../tls/fields";
import { dueSecrets, ownSecrets, removingSecrets, unusedSecrets, writingSecrets } from "../tls/issuing";
import { peersWithOtherScheme } from "../tls/peers";
import { reviewTls } from "../tls/review";
import { currentTls, issuedGeneration, recordedTls, stageOf, wantedTls } from "../tls/stages";
import type { Component } from "./component";

export const certificates: Component = {
  async observe({ api }, goal, live) {
    if (!usesTls(goal, live) && !hasLostRecords(live) && !askedPassword(goal.values)) return {};
    const secrets = await ifPermitted(readSecrets(api, goal, live));
    return secrets ? { secrets } : { areSecretsHidden: true };
  },
  permissions(goal, live) {
    const issues = issuedGeneration(goal, live) !== undefined || ownSecrets(goal, live).length > 0;
    const alternative = currentTls(live) ? undefined : "For plain HTTP, set tls: false.";
    return usesTls(goal, live) || issues
      ? [{ type: SECRETS, verbs: ["get", "list", ...(issues ? WRITING : [])], alternative }]
      : [];
  },
  review: reviewTls,
  read: (goal, live) => ({ tls: readTls(goal, live), extraCertificateNames: goal.values.extraCertificateNames }),
  notices: (live) =>
    live.primary && currentTls(live) ? certificateTroubles(live.primary.spec.template, live.secrets, live.at) : [],
  sync(given, live) {
    const goal = asRefreshed(given, live);
    const current = currentTls(live);
    const isHalfway =
      stageOf(current) === "both" ||
      !equal({ ...current }, { ...wantedTls(goal, live) }) ||
      peersWithOtherScheme(goal, live).length > 0;
    const stage = { drift: isHalfway && "its members do not run the TLS that is asked for", writes: [] };
    if (live.areSecretsHidden) return [stage];
    const [due, writes] = [dueSecrets(goal, live), writingSecrets(goal, live)];
    const edited =
      writes.some((write) => "patch" in write && member(write.patch.data, "ca.crt")) && "a Secret's ca.crt was edited";
    return [stage, { drift: due.length > 0 ? `the certificates in ${listed(due)} have to be issued` : edited, writes }];
  },
  tidy(goal, live) {
    const unused = unusedSecrets(asRefreshed(goal, live), live);
    return [
      { drift: unused.length > 0 && `${listed(namesOf(unused))} is no longer needed`, writes: removingSecrets(unused) },
    ];
  },
  // A discard keeps them, so that clients can go on with theirs. Without TLS, nothing would lead to them afterwards.
  remove: (goal, live) =>
    goal.intent === "delete" || !declaresTls(goal) ? removingSecrets(ownSecrets(goal, live)) : [],
};

/** Secrets are read only where TLS is or was asked for. */
function usesTls(goal: Goal, live: Lockserver): boolean {
  const hasRecord = live.claims.some(({ metadata }) => metadata.annotations?.[TLS_RECORD]);
  return declaresTls(goal) || currentTls(live) !== undefined || hasRecord;
}

function declaresTls({ values, applied }: Goal): boolean {
  return values.tls !== undefined || applied?.values.tls !== undefined;
}

/** The claims that would tell of an unfinished switch to TLS are gone. Every claim that we have made records a quota. */
function hasLostRecords({ primary, claims }: Lockserver): boolean {
  return (primary !== undefined || claims.length > 0) && !annotationOn(claims, QUOTA_RECORD);
}

async function readSecrets(api: ReadApi, { values, target }: Goal, live: Lockserver): Promise<Secret[]> {
  const { name, namespace } = target;
  const [asked, current] = [askedTls(values), currentTls(live)];
  const own = await api.list(SECRETS, { namespace, labelSelector: labelSelectorOf(selectorOf(name)) });
  const wanted = asked
    ? [issuedNames(name, asked.caGeneration ?? 1).ca, ...Object.values(secretNamesOf(name, asked))]
    : [];
  const ofUsers =
    asked && values.users
      ? [rootSecretName(secretNamesOf(name, asked).server) ?? [], Object.values(userSecretsOf(values))].flat()
      : [];
  const mounted = current ? [current.server, current.peer] : [];
  const others = [wanted, ofUsers, mounted, askedPassword(values)?.name ?? []].flat().filter((one) => !named(own, one));
  return [...own, ...(await getEach(api, SECRETS, namespace, others))];
}

/** A refresh stores the `tls` that it reads, so it judges the Secrets by that. */
function asRefreshed(goal: Goal, live: Lockserver): Goal {
  return goal.intent === "refresh" ? { ...goal, values: { ...goal.values, tls: readTls(goal, live) } } : goal;
}

/**
 * Reads `tls` from the members. A program that leaves it out keeps what is read here, so only a change that this
 * package has completed counts. An edit by somebody else, or a change that stopped halfway, shows as drift.
 */
function readTls({ values, target }: Goal, live: Lockserver): Json | undefined {
  const current = currentTls(live);
  const isRecorded = !live.claims.some(tokenOn) || equal({ ...current }, { ...recordedTls(live) });
  if (!isRecorded || stageOf(current) === "both") return values.tls;
  if (!current) return undefined;
  const declared = (askedTls(values) ?? tlsArgumentFor(target.name, current)) as Values;
  const isAsDeclared = current.plainClients === (declared.allowPlainClients === true);
  return isAsDeclared ? declared : { ...declared, allowPlainClients: current.plainClients };
}

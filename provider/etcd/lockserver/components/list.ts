import { backup } from "./backup";
import { certificates } from "./certificates";
import { claims } from "./claims";
import type { Component } from "./component";
import { defrag } from "./defrag";
import { jobs } from "./jobs";
import { roster } from "./roster";
import { services } from "./services";
import { statefulSet } from "./statefulset";
import { users } from "./users";

/** In the order of their writes. The claims come first for their marks, and the pods need all the rest. */
export const COMPONENTS: readonly Component[] = [
  claims,
  certificates,
  users,
  services,
  backup,
  defrag,
  jobs,
  roster,
  statefulSet,
];

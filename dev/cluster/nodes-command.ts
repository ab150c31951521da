// The command `nodes` in the cluster's shell, as in `nodes kill node-b`.
import { dirname } from "node:path";
import { actOnNode } from "./control";
import type { Action } from "./nodes";
import { main } from "./run";

const [action = "", node = ""] = process.argv.slice(2);
main(() => actOnNode(dirname(process.env.KUBE_STORAGE_SANDBOX ?? ""), action as Action, node));

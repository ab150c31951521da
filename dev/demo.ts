// `npm start`: the life of examples/quickstart, with Pulumi's own output.
import { run, startWithStandIn, withQuickstart } from "./sandbox/quickstart";

const up = ["pulumi", "up", "--yes", "--skip-preview"];
const change = (setting: string): string[] => [...up, "--diff", "--config", setting];
const nothingLeft = ["pulumi", "preview", "--refresh", "--expect-no-changes"];
const showClass = [
  ...["kubectl", "get", "storageclass", "fast", "-o"],
  "custom-columns=NAME:.metadata.name,UID:.metadata.uid,EXPANSION:.allowVolumeExpansion,RECLAIM:.reclaimPolicy",
];

const showMembers = [
  ...["kubectl", "get", "pvc,pod", "-o"],
  "custom-columns=KIND:.kind,NAME:.metadata.name,UID:.metadata.uid,PHASE:.status.phase,SIZE:.status.capacity.storage",
];

const deployDatabase = ["kubectl", "apply", "--server-side", "-f", "examples/quickstart/database.yaml"];
const showDatabase = [...showMembers, "-l", "app=database"];

const STEPS: [title: string, ...commands: string[][]][] = [
  ["Create a component: a class, and an etcd of three members on it", up, showClass, showMembers],
  ["Turn expansion on: an update, so the UID stays", change("expansion=true"), showClass],
  ["Nothing is left to do", nothingLeft],
  [
    "Change the reclaim policy: the class is replaced, and the etcd is untouched",
    change("reclaimPolicy=Retain"),
    showClass,
  ],
  ["Nothing is left to do", nothingLeft],
  ["Grow the volumes: an update, so claims and pods keep their UIDs", change("size=40Gi"), showMembers],
  ["Nothing is left to do", nothingLeft],
  [
    "Move to smaller volumes: an update, in which each member in turn gets a new claim",
    change("size=10Gi"),
    showMembers,
  ],
  ["Nothing is left to do", nothingLeft],
  [
    "Somebody else deploys a database",
    deployDatabase,
    ["kubectl", "rollout", "status", "statefulset/database"],
    showDatabase,
  ],
  ["Grow that StatefulSet's volumes: claims and pods keep their UIDs", change("databaseSize=50Gi"), showDatabase],
  ["Nothing is left to do", nothingLeft],
];

void withQuickstart(startWithStandIn, async (sandbox) => {
  for (const [index, [title, ...commands]] of STEPS.entries()) {
    console.log(`\n=== ${index + 1}/${STEPS.length}. ${title}`);
    for (const command of commands) {
      console.log(`\n$ ${command.join(" ")}`);
      await run(sandbox, command);
    }
  }
  console.log("\nDone. To type pulumi and kubectl commands yourself, use `npm run sandbox`.");
});

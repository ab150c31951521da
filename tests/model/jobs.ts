// The controllers of Jobs and CronJobs. A Job has one pod, and never tries again.
import type { ApiServer } from "./api-server";
import { ownedBy } from "./controllers";

export const isJobPod = ({ metadata }: any) => !!metadata.labels?.["job-name"];

export function runJobs(server: ApiServer) {
  for (const job of server.list("Job").filter(({ metadata, status }) => !metadata.deletionTimestamp && !status)) {
    const { name, namespace, uid } = job.metadata;
    const { metadata, spec } = job.spec.template;
    const own = { name: `${name}-${uid.replace(/\D/g, "")}x`, namespace };
    const pod = server.find("Pod", own.name, namespace);
    const type = { Succeeded: "Complete", Failed: "Failed" }[pod?.status.phase];
    if (type) {
      const completionTime = type === "Complete" ? server.timestamp : undefined;
      server.update(job, { status: { completionTime, conditions: [{ type, status: "True" }] } });
    } else if (!pod && server.find("Namespace", namespace)) {
      const labels = { ...metadata.labels, "job-name": name };
      server.create("Pod", { metadata: { ...metadata, ...own, labels, ownerReferences: [ownedBy(job)] }, spec });
    }
  }
}

/** Lets a minute pass, after which the schedule is due. Gives the Job's name. */
export function fire(server: ApiServer, cronJob: any): string {
  server.now += 60_000;
  const { metadata, spec } = cronJob.spec.jobTemplate;
  const name = `${cronJob.metadata.name}-${Math.floor(server.now / 60_000)}`;
  const own = { name, namespace: cronJob.metadata.namespace, ownerReferences: [ownedBy(cronJob)] };
  server.create("Job", { metadata: { ...metadata, ...own }, spec });
  server.update(cronJob, { status: { lastScheduleTime: server.timestamp } });
  return name;
}

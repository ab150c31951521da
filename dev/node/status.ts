import type { Container, Pod } from "./cluster";

type PodStatus = NonNullable<Pod["status"]>;
export type ContainerStatus = NonNullable<PodStatus["containerStatuses"]>[number];

export function runningStatus({ name, image = "" }: Container, startedAt: Date): ContainerStatus {
  return { name, image, imageID: "", ready: true, started: true, restartCount: 0, state: { running: { startedAt } } };
}

export function waitingStatus(container: Container, reason: string, message?: string): ContainerStatus {
  return {
    ...runningStatus(container, new Date()),
    ready: false,
    started: false,
    state: { waiting: { reason, message } },
  };
}

/** The pod's phase and conditions, which follow from its containers. */
export function summarise(containerStatuses: ContainerStatus[], previous: PodStatus): PodStatus {
  const condition = (type: string, holds: boolean): NonNullable<PodStatus["conditions"]>[number] => {
    const status = holds ? "True" : "False";
    const unchanged = previous.conditions?.find((old) => old.type === type && old.status === status);
    return (
      unchanged ?? { type, status, reason: holds ? undefined : "ContainersNotReady", lastTransitionTime: new Date() }
    );
  };
  const isReady = containerStatuses.every(({ ready }) => ready);
  const hasRun = containerStatuses.every(({ state, lastState }) => state?.running || lastState?.terminated);
  return {
    ...previous,
    phase: hasRun ? "Running" : "Pending",
    containerStatuses,
    conditions: [
      condition("PodScheduled", true),
      condition("Initialized", true),
      condition("ContainersReady", isReady),
      condition("Ready", isReady),
    ],
  };
}

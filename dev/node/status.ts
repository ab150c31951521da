import type { Container, Pod } from "../view";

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

export function completedStatus(container: Container, at: Date): ContainerStatus {
  const terminated = { exitCode: 0, reason: "Completed", startedAt: at, finishedAt: at };
  return { ...runningStatus(container, at), started: false, state: { terminated } };
}

/** A container's state is `terminated` only once it will not be restarted. */
function phaseOf(init: ContainerStatus[], main: ContainerStatus[]): string {
  const hasFailed = ({ state }: ContainerStatus): boolean => Boolean(state?.terminated?.exitCode);
  if (init.some(hasFailed)) return "Failed";
  if (main.every(({ state }) => state?.terminated)) return main.some(hasFailed) ? "Failed" : "Succeeded";
  return main.every(({ state, lastState }) => !state?.waiting || lastState?.terminated) ? "Running" : "Pending";
}

/** The pod's phase and conditions, which follow from its containers. */
export function summarise(
  initContainerStatuses: ContainerStatus[],
  containerStatuses: ContainerStatus[],
  previous: PodStatus,
): PodStatus {
  const condition = (type: string, holds: boolean): NonNullable<PodStatus["conditions"]>[number] => {
    const status = holds ? "True" : "False";
    const unchanged = previous.conditions?.find((old) => old.type === type && old.status === status);
    return (
      unchanged ?? { type, status, reason: holds ? undefined : "ContainersNotReady", lastTransitionTime: new Date() }
    );
  };
  const isReady = containerStatuses.every(({ ready }) => ready);
  return {
    ...previous,
    phase: phaseOf(initContainerStatuses, containerStatuses),
    initContainerStatuses,
    containerStatuses,
    conditions: [
      condition("PodScheduled", true),
      condition(
        "Initialized",
        initContainerStatuses.every(({ ready }) => ready),
      ),
      condition("ContainersReady", isReady),
      condition("Ready", isReady),
    ],
  };
}

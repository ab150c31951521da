const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Cleans up once, after the work or before a signal ends the process. A second signal ends it at once. */
export async function withCleanUp<T>(work: () => Promise<T>, cleanUp: () => Promise<void>): Promise<T> {
  let cleaning: Promise<void> | undefined;
  const stopListening = (): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (signal: NodeJS.Signals): void => {
    stopListening();
    cleaning ??= cleanUp();
    void cleaning.finally(() => process.kill(process.pid, signal));
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work();
  } finally {
    cleaning ??= cleanUp();
    await cleaning.finally(stopListening);
  }
}

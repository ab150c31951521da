export default async function teardown() {
  await (globalThis as any).sharedSandbox?.stop();
}

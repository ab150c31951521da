// Drift that nobody causes: time passes, and certificates run out.
import { scenario } from "../support/lockserver";
import { relayed } from "../support/platform";
import { modelOf } from "../support/previews";
import { EARLIER_PREVIEW, holderOf } from "../support/roles";

const YEAR_MS = 365 * 24 * 3600_000;

scenario(
  "a due certificate is drift for read-only credentials too, and so is a CA that is close to expiry",
  { tls: {}, replicas: 1, storageClassName: "", waitForReady: false },
  async ({ stack, program }) => {
    await stack.up(program());
    const env = await holderOf([EARLIER_PREVIEW]);
    const causesAfter = async (years: number) => {
      const later = relayed(stack, { aheadMs: () => years * YEAR_MS });
      const { stdout } = await later.preview(program(), { refresh: true, env, mayFail: true });
      return (await modelOf(JSON.parse(stdout))).drift.flatMap(({ notes }) => notes);
    };
    expect(await causesAfter(1)).toEqual([]);
    expect(await causesAfter(1.4)).toEqual([
      expect.stringMatching(/^its certificates have been due for renewal since/),
    ]);
    expect(await causesAfter(25)).toEqual([expect.stringMatching(/it trusts a CA, .* that expires at/)]);
  },
);

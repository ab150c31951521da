import { z } from "zod";

/** Like `z.array`, but it stops at the first wrong item. An issue for each one would take far more memory than the list. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.custom<unknown[]>(Array.isArray).transform((given, context) => {
    const items: T[] = [];
    for (const value of given) {
      const result = item.safeParse(value);
      if (!result.success) {
        context.addIssue({ code: "custom", path: [items.length, ...(result.error.issues[0]?.path ?? [])] });
        return z.NEVER;
      }
      items.push(result.data);
    }
    return items;
  });
}

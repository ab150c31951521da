// Who has set which field of an object, as far as plain updates go. A list counts as one field.
import { canonical, isMap, merge } from "./json";

/** The fields of `after` that differ from `before`, in the form of `fieldsV1` and each with the value `mark`. */
function changed(before: any, after: any, mark: object | null): object | undefined {
  const entries = Object.keys(after).flatMap((key) => {
    if (canonical(before?.[key]) === canonical(after[key])) return [];
    const within = isMap(after[key]) ? changed(before?.[key], after[key], mark) : mark;
    return within === undefined ? [] : [[`f:${key}`, within]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

const settable = ({ metadata: { labels, annotations, finalizers }, spec }: any) => ({
  metadata: { labels, annotations, finalizers },
  spec,
});

/** The writer takes over the fields that it changes. A write may also replace the entries, or clear them with `[{}]`. */
export function recordManager(manager: string, object: any, old?: any) {
  const [before, after] = [old && settable(old), settable(object)];
  const [gained, lost] = [changed(before, after, {}), changed(before, after, null)];
  const entries = (object.metadata.managedFields ?? []).filter((entry) => entry.manager);
  if (gained && !entries.some((entry) => entry.manager === manager)) entries.push({ manager, operation: "Update" });
  object.metadata.managedFields = entries.map((entry) =>
    gained ? merge(entry, { fieldsV1: entry.manager === manager ? gained : lost }) : entry,
  );
}

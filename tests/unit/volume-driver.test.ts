// The statuses are those that external-resizer and the kubelet write.
import { resizeFindings } from "../../provider/cli/doctor/sizes";
import { openChanges } from "../../provider/volumes/driver";

const sized = (storage: string) => ({ resources: { requests: { storage } } });
const conditions = (messages: Record<string, string>) => ({
  conditions: Object.entries(messages).map(([type, message]) => ({ type, status: "True", message })),
});
const step = (storage: string, tried = "20Gi") => ({
  allocatedResourceStatuses: { storage },
  allocatedResources: { storage: tried },
});
const claimOf = (spec: object, status: object): any => ({
  metadata: { name: "data-0" },
  spec,
  status: { phase: "Bound", capacity: { storage: "10Gi" }, ...status },
});
const stageOf = (spec: object, status: object) => openChanges([claimOf(spec, status)], spec)[0]?.stage;
const modifying = (status: string, targetVolumeAttributesClassName?: string) => ({
  modifyVolumeStatus: { status, targetVolumeAttributesClassName },
});
const PENDING = { FileSystemResizePending: "" };
const GOLD = { ...sized("10Gi"), volumeAttributesClassName: "gold" };

test.each([
  ["a volume that the driver has rounded up", { capacity: { storage: "32Gi" } }, undefined],
  ["a claim that nothing has touched", {}, "working"],
  [
    "an error that is retried",
    { ...step("ControllerResizeInProgress"), ...conditions({ ControllerResizeError: "busy" }) },
    "working",
  ],
  ["an infeasible size", step("ControllerResizeInfeasible"), "refused"],
  ["the verdict on an earlier size", step("ControllerResizeInfeasible", "100Gi"), "working"],
  ["a grown disk", { ...step("NodeResizePending"), ...conditions(PENDING) }, "awaitsMount"],
  [
    "a grown disk, with the error of an earlier try",
    conditions({ ...PENDING, ControllerResizeError: "busy" }),
    "awaitsMount",
  ],
  [
    "a file system that is in use",
    conditions({ ...PENDING, NodeResizeError: "rpc error: code = FailedPrecondition desc = in use" }),
    "awaitsMount",
  ],
  ["a file system that fails to grow", conditions({ ...PENDING, NodeResizeError: "bad superblock" }), "working"],
  ["a file system that cannot grow", { ...step("NodeResizeInfeasible"), ...conditions(PENDING) }, "refused"],
])("the growth of %s", (_name, status, stage) => {
  expect(stageOf(sized("20Gi"), status)).toBe(stage);
});

test.each([
  ["that is applied", { currentVolumeAttributesClassName: "gold" }, undefined],
  ["that nothing has touched", {}, "working"],
  ["that does not exist", modifying("Pending"), "lacksClass"],
  ["that is infeasible", modifying("Infeasible", "gold"), "refused"],
  ["that follows an infeasible one", modifying("Infeasible", "silver"), "working"],
  [
    "that an infeasible one never replaced",
    { currentVolumeAttributesClassName: "gold", ...modifying("Infeasible", "silver") },
    undefined,
  ],
  [
    "that another is still replacing",
    { currentVolumeAttributesClassName: "gold", ...modifying("InProgress", "silver") },
    "working",
  ],
])("an attributes class %s", (_name, status, stage) => {
  expect(stageOf(GOLD, status)).toBe(stage);
});

test.each([
  [sized("20Gi"), {}, "warning", "resize-unfinished", "no resizer has taken the claim up"],
  [
    sized("20Gi"),
    { ...step("NodeResizeInfeasible"), ...conditions({ ...PENDING, NodeResizeError: "too large" }) },
    "error",
    "resize-unfinished",
    "too large",
  ],
  [
    GOLD,
    { ...modifying("Infeasible", "gold"), ...conditions({ ModifyVolumeError: "bad iops" }) },
    "error",
    "attributes-unfinished",
    "bad iops",
  ],
])("the doctor gives the driver's status %#, and advises no restart for it", (spec, status, severity, code, words) => {
  expect(
    resizeFindings({ claims: new Map([["data-0", claimOf(spec, status)]]), statefulSets: [] } as any),
  ).toMatchObject([
    { severity, code, problem: expect.stringContaining(words), fix: expect.not.stringContaining("restart") },
  ]);
});

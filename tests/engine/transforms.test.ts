import { kube, sandbox, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { failure } from "../support/lifecycle";
import { withSource } from "../support/source";
import { expectLive } from "../support/storage-class";

const PLACES = [
  "own-transformation",
  "parent-transformation",
  "stack-transformation",
  "own-transform",
  "parent-transform",
  "stack-transform",
];
const OPTIONS = { deleteBeforeReplace: true, ignoreChanges: ["mountOptions"], customTimeouts: { update: "77s" } };

// The package learns of transforms in one way if they are registered before its first resource, and in another if after.
describe.each(["before", "after"])(
  "options from a transformation or transform, registered %s the resources",
  (when) => {
    const prefix = unique("class");
    const names = PLACES.map((place) => `${prefix}-${place}`);
    const stack = new Stack();

    function program(args: object, options: object) {
      const stackTransform = `pulumi.runtime.registerResourceTransform(addTo("stack-transform"));`;
      return withSource(
        stack,
        `const addTo = (place) => ({ name, props, opts }) =>
        name === "${prefix}-" + place ? { props, opts: { ...opts, ...${JSON.stringify(options)} } } : undefined;
      const declare = (place, options) => {
        const { name } = new StorageClass("${prefix}-" + place, { provisioner, ...${JSON.stringify(args)} }, options);
        other("claim-" + place, name);
      };
      pulumi.runtime.registerStackTransformation(addTo("stack-transformation"));
      ${when === "before" ? stackTransform : ""}
      declare("stack-transform");
      declare("stack-transformation");
      for (const kind of ["transformation", "transform"]) {
        declare("own-" + kind, { [kind + "s"]: [addTo("own-" + kind)] });
        const outer = group("outer-" + kind, { [kind + "s"]: [addTo("parent-" + kind)] });
        declare("parent-" + kind, { parent: group("inner-" + kind, { parent: outer }) });
      }
      ${when === "after" ? stackTransform : ""}`,
      );
    }

    beforeAll(() => program({}, OPTIONS).up());
    afterAll(() => Promise.all(names.map((name) => kube.delete("StorageClass", name))));

    test("customTimeouts reach the provider", () => {
      expect(names.map((name) => stack.state(name).inputs.__context.timeouts)).toEqual(
        names.map(() => ({ update: 77 })),
      );
    });

    test("a replace keeps the ignored field's live value, and deleteBeforeReplace deletes no dependent", async () => {
      for (const name of names) await kube.patch("StorageClass", name, { mountOptions: ["noatime"] });
      const { changes } = await program({ reclaimPolicy: "Retain" }, OPTIONS).up();
      expect(changes).toEqual(Object.fromEntries(names.map((name) => [name, "replace"])));
      for (const name of names) await expectLive(kube, name, { reclaimPolicy: "Retain", mountOptions: ["noatime"] });
    });

    test("retainOnDelete reaches the provider, which refuses a swap", async () => {
      await program({ reclaimPolicy: "Retain" }, { retainOnDelete: true }).up();
      expect(names.filter((name) => !stack.state(name).inputs.__context.retainOnDelete)).toEqual([]);
      // The engine stops at the first resource that it refuses.
      expect(await failure(program({}, { retainOnDelete: true }), "preview")).toMatch("retainOnDelete");
    });
  },
);

test("a secret or a kubeconfig that a transform adds stays out of plain state", async () => {
  const name = unique("class");
  const stack = withSource(
    new Stack(),
    `const cluster = { kubeconfig: require("fs").readFileSync(process.env.KUBECONFIG, "utf8") };
    const add = ({ props, opts }) => ({ props: { ...props, cluster, mountOptions: pulumi.secret(["hush-hush"]) }, opts });
    new StorageClass("${name}", { provisioner }, { transforms: [add] });`,
  );
  await stack.up();
  await expectLive(kube, name, { mountOptions: ["hush-hush"] });
  expect(stack.stateText()).not.toMatch(new RegExp(`hush-hush|${sandbox.token}`));
  expect(stack.state(name).inputs.__context.secrets).toEqual(["mountOptions"]);
  await kube.delete("StorageClass", name);
});

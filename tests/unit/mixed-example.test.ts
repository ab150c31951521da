import * as pulumi from "@pulumi/pulumi";
import { STORAGE_CLASS } from "../../provider/classes/storage-class/fields";
import { normalise } from "../../provider/core/normalise";

// The whole SDK takes seconds to load, so the example gets only the real classes that it uses.
jest.mock("@pulumi/kubernetes", () => ({
  ...jest.requireActual("@pulumi/kubernetes/provider"),
  core: {
    v1: {
      ...jest.requireActual("@pulumi/kubernetes/core/v1/namespace"),
      ...jest.requireActual("@pulumi/kubernetes/core/v1/persistentVolumeClaim"),
    },
  },
}));
jest.mock("pulumi-kube-storage", () => jest.requireActual("../../provider"), { virtual: true });

test("the mixed example gives both libraries one cluster, and its claim uses the class", async () => {
  const inputs: Record<string, any> = {};
  await pulumi.runtime.setMocks({
    newResource: ({ name, inputs: given }) => {
      inputs[name] = given;
      return { id: name, state: { ...given, metadata: { name, ...given.metadata } } };
    },
    call: () => ({}),
  });
  pulumi.runtime.setAllConfig({ "project:kubeconfig": "apiVersion: v1\n", "project:context": "prod" });

  const { claimName } = await import("../../examples/mixed");
  await new Promise((resolve) => claimName.apply(resolve));

  const { __context, __provider, cluster, name, ...args } = inputs.gp3;
  expect([...__context.faults, ...normalise(STORAGE_CLASS, args).faults]).toEqual([]);
  expect(cluster.value).toEqual({ kubeconfig: inputs.cluster.kubeconfig.value, context: inputs.cluster.context });
  expect(inputs.uploads.spec.storageClassName).toBe("gp3");
});

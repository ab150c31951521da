// The settings with which containerd, the kubelet and kube-proxy run in namespaces, and change nothing outside them.
import { join } from "node:path";
import { command } from "../sandbox/control-plane";
import { PAUSE_IMAGE } from "./images";
import { type ClusterInfo, HUB_ADDRESS, type NodeLayout, POD_NETWORK } from "./layout";

export const CONTAINERD_SOCKET = "/run/containerd/containerd.sock";

/** The kubelet would write these for the whole machine, unless it reads the values that it wants. */
export const KERNEL_SETTINGS = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
  "kernel/keys/root_maxkeys": 1_000_000,
  "kernel/keys/root_maxbytes": 25_000_000,
};

export function cniSettings({ podNetwork }: NodeLayout): object {
  const ipam = { type: "host-local", subnet: podNetwork, routes: [{ dst: "0.0.0.0/0" }] };
  return { cniVersion: "0.4.0", name: "pods", plugins: [{ type: "ptp", ipam }] };
}

/** A process may lack the right to lower its OOM score. */
export function containerdSettings({ programs }: ClusterInfo, cniFolder: string): string {
  return `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = ${JSON.stringify(join(programs.debian, "usr/lib/cni"))}, conf_dir = ${JSON.stringify(cniFolder)} }
`;
}

export const KUBELET_SETTINGS = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
  cgroupDriver: "cgroupfs",
  enforceNodeAllocatable: [],
  protectKernelDefaults: true,
  failSwapOn: false,
  oomScoreAdj: 0,
  maxOpenFiles: 20_000,
  // The disk and the memory are the machine's, and a collected image could not be pulled again.
  evictionHard: { "memory.available": "0%" },
  imageGCHighThresholdPercent: 100,
  // A mounted file system grows at the pod's next sync, which by default comes every minute.
  syncFrequency: "15s",
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
  clusterDNS: [HUB_ADDRESS],
  clusterDomain: "cluster.local",
  resolvConf: "",
};

/** The zeros keep it from writing the machine's conntrack settings. */
export function kubeProxyCommand(kubeconfig: string, nodeName: string): string[] {
  return command("kube-proxy", {
    kubeconfig,
    "hostname-override": nodeName,
    "proxy-mode": "iptables",
    "cluster-cidr": POD_NETWORK,
    "oom-score-adj": 0,
    "conntrack-max-per-core": 0,
    "conntrack-tcp-timeout-established": 0,
    "conntrack-tcp-timeout-close-wait": 0,
  });
}

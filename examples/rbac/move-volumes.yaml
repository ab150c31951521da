# What a StatefulSetVolumes or a ClaimVolumes needs to move volumes, beside statefulset-volumes.yaml, volumes.yaml and
# patch-volumes.yaml. Bind it with a RoleBinding in the claims' namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-move-volumes
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete]
  # The pod that copies, and the finalizer on a pod that stops.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, patch, delete]
  # The copy reports in its log, and is told on its standard input when the workload has stopped.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]

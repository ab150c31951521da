# Optional and read-only: the storage checks, and the causes of a timeout.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-checks
rules:
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattributesclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes, nodes, events, resourcequotas]
    verbs: [list]
  # To tell apart two clusters that share a CA.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]

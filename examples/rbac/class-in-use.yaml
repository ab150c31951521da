# Read-only: lets the delete of a StorageClass find the claims that still name it. refuseDeleteInUse needs it.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-class-in-use
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]

# What all three etcd resources need beside their own role, to keep their disks on Retain until they may be deleted.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-keep-volumes
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]

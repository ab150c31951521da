# What the three etcd resources need to keep their disks on Retain, a StorageClass for applyToExistingVolumes, and a
# StatefulSetVolumes or a ClaimVolumes to move volumes.
# Whoever may patch PersistentVolumes can delete any namespace's disks, or bind them to a claim of their own.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-patch-volumes
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]

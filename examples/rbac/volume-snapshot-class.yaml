# What `pulumi up`, `refresh` and `destroy` need for a VolumeSnapshotClass.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-volume-snapshot-class
rules:
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [get, list, create, patch, delete]

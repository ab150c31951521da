# What `pulumi up`, `refresh` and `destroy` need for a StorageClass, a VolumeAttributesClass and a VolumeSnapshotClass.
# For applyToExistingVolumes, add patch-volumes.yaml.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-classes
rules:
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattributesclasses]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [get, list, create, patch, delete]
  # To see what uses a class before it is changed or deleted.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  # To tell apart two clusters that share a CA.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]

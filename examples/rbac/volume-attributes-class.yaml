# What `pulumi up`, `refresh` and `destroy` need for a VolumeAttributesClass.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-volume-attributes-class
rules:
  - apiGroups: [storage.k8s.io]
    resources: [volumeattributesclasses]
    verbs: [get, list, create, patch, delete]
  # To see that a class is not in use before it is replaced or deleted.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list]

# What a StatefulSetVolumes, a ClaimVolumes and the three etcd resources read outside their namespace. Read-only.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-volumes
rules:
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattributesclasses]
    verbs: [list]
  # For static volumes that could serve a claim, for the records of moves, and for the zones of the cluster.
  - apiGroups: [""]
    resources: [persistentvolumes, nodes]
    verbs: [list]
  # To tell apart two clusters that share a CA.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]

# What `kube-storage doctor` needs for all of its checks. Read-only.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-doctor
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, nodes, pods, events]
    verbs: [list]
  # To tell a misspelt --namespace from an empty one.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers, vitessclusters]
    verbs: [list]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [list]

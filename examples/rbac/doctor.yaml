# What `kube-storage doctor` needs. Read-only. For etcd's alarms and certificates, add etcd-admin.yaml.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-doctor
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, nodes, pods, events]
    verbs: [list]
  # For the last words of an etcd that an operator runs. This opens every pod's log, and may be left out.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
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
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers, vitessclusters]
    verbs: [list]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [list]

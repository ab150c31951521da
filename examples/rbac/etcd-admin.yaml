# What `kube-storage defrag` and `snapshot` need, and what lets `doctor` and a refresh see etcd's alarms.
# A port-forward gives access to all of etcd's data, so this role is not read-only.
# Bind it with a RoleBinding in the etcd's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-admin
rules:
  # Only `defrag` patches a pod, to take it out of the client Service, and reads a claim, for the volume's size.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # Only for an etcd with TLS. It opens every Secret of the namespace, unless you add resourceNames.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers]
    verbs: [get]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get]

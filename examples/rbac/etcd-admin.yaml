# What `kube-storage defrag`, `snapshot` and `upload` need. Beside preview.yaml, it lets `doctor` see alarms,
# certificates and logs. It opens every Secret and claim of the namespace, and all of etcd's data.
# Bind it with a RoleBinding in the etcd's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-admin
rules:
  # `defrag` patches a pod to take it out of the client Service, and `upload` runs a pod of its own.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/portforward, pods/attach]
    verbs: [get, create]
  # For the last words of an etcd that an operator runs.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  # Only for an etcd with TLS.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # The pod of `upload` is placed and secured as the lockserver's members are.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers]
    verbs: [get]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get]

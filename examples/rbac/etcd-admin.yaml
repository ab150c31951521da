# What `kube-storage defrag`, `snapshot`, `snapshots` and `upload` need. Beside preview.yaml, it lets `doctor` see
# alarms, certificates and logs. It opens every Secret and claim of the namespace, and all of etcd's data.
# Bind it with a RoleBinding in the etcd's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-admin
rules:
  # `defrag` patches a pod to take it out of the client Service, and `snapshots` and `upload` run pods of their own.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/portforward, pods/attach]
    verbs: [get, create]
  # For the last words of an etcd that an operator runs, and for the list that the pod of `snapshots` prints.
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
  # The pods of `snapshots` and `upload` are placed and secured as the lockserver's members are.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  # `snapshots` reads from the CronJob where the snapshots are.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers]
    verbs: [get]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get]

# What `pulumi up`, `refresh` and `destroy` need for an EtcdLockserver, a VitessLockserver and an EtcdCluster, beside
# volumes.yaml and patch-volumes.yaml. It opens every Secret of the namespace, and all of etcd's data.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, patch, delete]
  # A label takes a member out of the client Service, and deleting its pod restarts it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  # To ask etcd about its members and alarms, and to change them.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # To see why an operator's etcd exits, and whether a link that etcd reports as down is so.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, patch, delete]
  # Only for a VitessLockserver.
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers]
    verbs: [get, create, patch, delete]
  # Only for an EtcdCluster.
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get, create, patch, delete]
  # The rest is only for an EtcdLockserver.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, create, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, create, delete]

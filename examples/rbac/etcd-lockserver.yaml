# What `pulumi up`, `refresh` and `destroy` need for an EtcdLockserver.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-lockserver
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, patch, delete]
  # A label takes a member out of the client Service, and deleting its pod restarts it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  # The roster, which seals the cluster and records a change of members.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch, delete]
  # To ask etcd about its members and alarms, and to change them. It gives access to all of etcd's data.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # Only for createNetworkPolicy.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]

# What `pulumi up`, `refresh` and `destroy` need for an EtcdCluster.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-cluster
rules:
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get, create, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]

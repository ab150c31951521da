# What an EtcdLockserver needs beside etcd-lockserver.yaml, unless it has `tls: false`.
# It opens every Secret of the namespace.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-tls
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]

# What an EtcdLockserver with `backup` or `restoreFrom` needs beside etcd-lockserver.yaml.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-etcd-snapshots
rules:
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, create, patch, delete]
  # For a restore, and for the snapshot before a risky change.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, create, delete]

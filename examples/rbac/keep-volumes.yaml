# What an EtcdLockserver with volumeRetention "Retain" needs in order to replace the claim of a removed member: it sets
# that claim's volume to Retain first.
# Bind it with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-keep-volumes
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]

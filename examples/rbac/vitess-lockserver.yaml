# What `pulumi up`, `refresh` and `destroy` need for a VitessLockserver.
# Bind it with a RoleBinding in the resource's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-vitess-lockserver
rules:
  - apiGroups: [planetscale.com]
    resources: [etcdlockservers]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, patch, delete]
  # A pod's restart is released with an annotation.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  # The operator never removes a Service, an annotation or a budget that the spec has dropped.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, delete]

# What `kube-storage upload` needs.
# Whoever may create pods can read every Secret and claim of the namespace.
# Bind it with a RoleBinding in the claim's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-upload
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  # Its pod is placed and secured as the lockserver's members are.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]

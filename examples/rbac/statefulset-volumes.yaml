# What `pulumi up`, `refresh` and `destroy` need for a StatefulSetVolumes or a ClaimVolumes, beside volumes.yaml.
# Bind it with a RoleBinding in the claims' namespace. A ClaimVolumes needs none of the rules for `apps`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-storage-statefulset-volumes
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, create, patch, delete]
  # Only while a rollout is in progress, whose current revision is put back.
  - apiGroups: [apps]
    resources: [statefulsets/status]
    verbs: [patch]
  # The copy of the StatefulSet, which is kept while that is re-created.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, create, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [pods, resourcequotas, events]
    verbs: [list]

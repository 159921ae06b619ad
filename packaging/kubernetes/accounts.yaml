# What sandboxes run as. It has no rights. A private registry's `imagePullSecrets` go here.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reprove-sandbox
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reprove-daemon
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reprove-daemon
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, watch]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reprove-daemon
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: reprove-daemon
subjects:
  - kind: ServiceAccount
    name: reprove-daemon

# The identity of mcd-agent.service. It starts no pod, so it has no security context constraint, and no sidecar's rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcd-agent-host
  namespace: openshift-machine-config-operator
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mcd-agent-host
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mcd-agent
subjects:
  - kind: ServiceAccount
    name: mcd-agent-host
    namespace: openshift-machine-config-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mcd-agent-host
  namespace: openshift-machine-config-operator
rules:
  # The API server's CA bundle, when it rotates.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeconfig-data]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcd-agent-host
  namespace: openshift-machine-config-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mcd-agent-host
subjects:
  - kind: ServiceAccount
    name: mcd-agent-host
    namespace: openshift-machine-config-operator

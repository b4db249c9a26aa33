# Node patches and events need no rights here: they go through the kubelet's identity, which NodeRestriction confines to
# its own Node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcd-agent
  namespace: openshift-machine-config-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mcd-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [get]
  # No watch: a pool's status changes with each of its nodes, so the traffic would grow with the square of their number.
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [get, list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [controllerconfigs]
    resourceNames: [machine-config-controller]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [pinnedimagesets]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [internalreleaseimages]
    resourceNames: [cluster]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfignodes]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfignodes/status]
    verbs: [patch]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    resourceNames: [cluster]
    verbs: [get]
  - apiGroups: [config.openshift.io]
    resources: [featuregates]
    resourceNames: [cluster]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mcd-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mcd-agent
subjects:
  - kind: ServiceAccount
    name: mcd-agent
    namespace: openshift-machine-config-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mcd-agent
  namespace: openshift-machine-config-operator
rules:
  # The API server's CA bundle, when it rotates.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeconfig-data]
    verbs: [get]
  # OpenShift admits a privileged pod only when its account may use this.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcd-agent
  namespace: openshift-machine-config-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mcd-agent
subjects:
  - kind: ServiceAccount
    name: mcd-agent
    namespace: openshift-machine-config-operator

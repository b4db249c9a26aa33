apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigurations.operator.openshift.io
spec:
  group: operator.openshift.io
  scope: Cluster
  names: {plural: machineconfigurations, kind: MachineConfiguration}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}

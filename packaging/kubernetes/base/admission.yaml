# RBAC cannot confine an account to one MachineConfigNode, and OpenShift's own policy covers only its daemon's account.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mcd-agent
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [machineconfiguration.openshift.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [machineconfignodes, machineconfignodes/status]
  matchConditions:
    - name: the-agent
      expression: >-
        request.userInfo.username == 'system:serviceaccount:openshift-machine-config-operator:mcd-agent' ||
        request.userInfo.username == 'system:serviceaccount:openshift-machine-config-operator:mcd-agent-host' ||
        request.userInfo.username.startsWith('system:node:')
  validations:
    - expression: >-
        request.userInfo.username == 'system:node:' + object.metadata.name ||
        object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: mcd-agent may write only the MachineConfigNode of the node that its credentials are bound to
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mcd-agent
spec:
  policyName: mcd-agent
  validationActions: [Deny]

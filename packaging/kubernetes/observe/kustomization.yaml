# mcd-agent runs beside machine-config-daemon on every node, and only reports. Its account can write nothing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: DaemonSet, name: mcd-agent}
    patch: |
      - op: remove
        path: /spec/template/spec/nodeSelector/mcd-agent
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --observe
      - op: replace
        path: /spec/template/spec/containers/1/args/0
        value: --upstream=http://127.0.0.1:8799
  - target: {kind: ClusterRole, name: mcd-agent}
    patch: |
      - op: replace
        path: /rules
        value:
          - apiGroups: [""]
            resources: [nodes]
            verbs: [get, list, watch]
          - apiGroups: [machineconfiguration.openshift.io]
            resources: [machineconfigs]
            verbs: [get]

# For mcd-agent.service: an account of its own, and pods only for its metrics. Earlier releases added every kubelet to base's
# bindings, so those stay here, and applying them takes that grant away.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - account.yaml
  - metrics.yaml
patches:
  - patch: |
      $patch: delete
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: mcd-agent, namespace: openshift-machine-config-operator}

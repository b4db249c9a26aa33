# For mcd-agent.service: an account of its own, and no DaemonSet. Earlier releases added every kubelet to base's
# bindings, so those stay here, and applying them takes that grant away.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - account.yaml
patches:
  - patch: |
      $patch: delete
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: mcd-agent, namespace: openshift-machine-config-operator}
  # With no pod there is nothing to scrape.
  - target: {name: mcd-agent-metrics}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}

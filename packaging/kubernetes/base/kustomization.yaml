# mcd-agent manages the nodes with the label mcd-agent=manage, once machine-config-daemon is gone from them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - admission.yaml
  - daemonset.yaml
  - metrics.yaml
  - metrics-rbac.yaml
  - alerts.yaml

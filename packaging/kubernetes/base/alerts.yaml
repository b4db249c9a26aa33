# All but the last rule name no job, so they also serve where the operator's own DaemonSet runs the agent. A reboot or a new pod
# ends a series, and last_over_time carries an alert across that.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mcd-agent
  namespace: openshift-machine-config-operator
spec:
  groups:
    - name: mcd-agent
      rules:
        - alert: MCDAgentRollback
          expr: max by (node, config, cause) (last_over_time(mcd_agent_rollback[15m])) > 0
          labels:
            namespace: openshift-machine-config-operator
            severity: warning
          annotations:
            summary: An update failed on a node, and holds its pool's rollout back.
            description: >-
              {{ $labels.config }} failed on {{ $labels.node }} (cause: {{ $labels.cause }}). The Node's annotation
              machineconfiguration.openshift.io/reason says why, and whether the node is back on its old config.
            runbook: docs/troubleshooting.md#mcdagentrollback
        - alert: MCDAgentLongHold
          expr: max by (node) (last_over_time(mcd_agent_hold{by!~"window|pause"}[15m])) > 0
          for: 1h
          labels:
            namespace: openshift-machine-config-operator
            severity: warning
          annotations:
            summary: A hold or a hook has kept a node's update waiting for an hour.
            description: >-
              The update of {{ $labels.node }} waits, and so may the rest of its pool. The Node's annotation
              machineconfiguration.openshift.io/reason names the hold or the hook.
            runbook: docs/troubleshooting.md#mcdagentlonghold
        # With --strict, findings of the severity "strict" degrade the node, and so are not tolerated.
        - alert: MCDAgentDriftTolerated
          expr: >-
            max by (node) (
              sum by (node, job, pod) (mcd_agent_drift_findings{severity!="degrade"}) > 0
              unless on (node, job, pod) mcd_config_drift > 0
            )
          for: 30m
          labels:
            namespace: openshift-machine-config-operator
            severity: info
          annotations:
            summary: A node differs from its config in a way that does not degrade it.
            description: >-
              {{ $labels.node }} has {{ $value }} tolerated difference(s) from its config. The Node's
              ConfigDriftTolerated event and the agent's log name the paths.
            runbook: docs/troubleshooting.md#mcdagentdrifttolerated
        - alert: MCDAgentUnknownRelease
          expr: max by (node, release) (last_over_time(mcd_agent_unknown_release[15m])) > 0
          labels:
            namespace: openshift-machine-config-operator
            severity: warning
          annotations:
            summary: A node's config is from a release of OpenShift that its mcd-agent does not know.
            description: >-
              {{ $labels.node }} has a config of OpenShift {{ $labels.release }}. The agent applies it, but may not do
              all that this release expects. Upgrade the agent.
            runbook: docs/troubleshooting.md#mcdagentunknownrelease
        # An agent that does not manage its node serves nothing, so the sidecar is down or has machine-config-daemon's
        # metrics. A reboot must not count, so the Node has to be Ready.
        - alert: MCDAgentNotManaging
          expr: >-
            max by (node) (up{job="mcd-agent-metrics"} unless on (instance, job) mcd_agent_info)
            and on (node) kube_node_status_condition{condition="Ready", status="true"} == 1
          for: 15m
          labels:
            namespace: openshift-machine-config-operator
            severity: warning
          annotations:
            summary: mcd-agent is meant to manage a node, and does not.
            description: >-
              The agent on {{ $labels.node }} has served no metrics for 15 minutes. Usually machine-config-daemon's pod
              is back on the node, and the agent waits for it to go.
            runbook: docs/troubleshooting.md#mcdagentnotmanaging

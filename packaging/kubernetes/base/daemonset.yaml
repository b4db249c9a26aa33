apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mcd-agent
  namespace: openshift-machine-config-operator
spec:
  # Immutable: it names no version and no mode, and never changes.
  selector:
    matchLabels:
      app.kubernetes.io/name: mcd-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mcd-agent
      annotations:
        openshift.io/required-scc: privileged
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: mcd-agent
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # On SIGTERM it first brings an update to a safe point.
      terminationGracePeriodSeconds: 600
      containers:
        - name: mcd-agent
          image: localhost/mcd-agent:0.1.0
          command: [/usr/bin/mcd-agent]
          args: [start]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # RELEASE_VERSION, HTTP_PROXY, HTTPS_PROXY and NO_PROXY. A proxy's URL can hold a password.
          envFrom:
            - secretRef:
                name: mcd-agent-environment
                optional: true
          # No ephemeral storage, of which a node may report none. No limit, which the host's programs would share.
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: rootfs
              mountPath: /rootfs
              mountPropagation: HostToContainer
      volumes:
        - name: rootfs
          hostPath:
            path: /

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
        kubectl.kubernetes.io/default-container: mcd-agent
        openshift.io/required-scc: privileged
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: mcd-agent
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      # Without the label, it would take over any node whose machine-config-daemon is down for a moment.
      nodeSelector:
        kubernetes.io/os: linux
        mcd-agent: manage
      tolerations:
        - operator: Exists
      # On SIGTERM it first brings an update to a safe point.
      terminationGracePeriodSeconds: 600
      containers:
        - name: mcd-agent
          image: localhost/mcd-agent:0.3.0
          command: [/usr/bin/mcd-agent]
          args: [start]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # For a proxy that the node's own config does not name. Its URL can hold a password.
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
        - name: kube-rbac-proxy
          image: quay.io/brancz/kube-rbac-proxy:v0.19.1
          args:
            - --upstream=http://127.0.0.1:8797
            - --secure-listen-address=:9797
            - --allow-paths=/metrics
            - --config-file=/etc/kube-rbac-proxy/proxy.yaml
            - --tls-cert-file=/etc/tls/tls.crt
            - --tls-private-key-file=/etc/tls/tls.key
            - --tls-min-version=VersionTLS13
          # The port is the host's. OpenShift opens 9000 to 9999 between nodes, and machine-config-daemon's pod has 9001.
          ports:
            - name: metrics
              containerPort: 9797
          resources:
            requests:
              cpu: 1m
              memory: 20Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
            runAsUser: 65534
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: proxy-config
              mountPath: /etc/kube-rbac-proxy
              readOnly: true
            - name: proxy-tls
              mountPath: /etc/tls
              readOnly: true
      volumes:
        - name: rootfs
          hostPath:
            path: /
        # No container starts until every volume is there, and the agent must not wait for its metrics. The proxy exits
        # when it lacks a file.
        - name: proxy-config
          configMap:
            name: mcd-agent-metrics
            optional: true
        - name: proxy-tls
          secret:
            secretName: mcd-agent-metrics-tls
            optional: true

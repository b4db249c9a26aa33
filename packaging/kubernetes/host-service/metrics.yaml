# The service listens only on the node's loopback. This pod is the sidecar that base's DaemonSet has, by itself.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mcd-agent-host-metrics
  namespace: openshift-machine-config-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: host-metrics
  template:
    metadata:
      labels:
        # The Service selects this one.
        app.kubernetes.io/name: mcd-agent
        app.kubernetes.io/component: host-metrics
      annotations:
        openshift.io/required-scc: privileged
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: mcd-agent
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
        mcd-agent: host
      tolerations:
        - operator: Exists
      containers:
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
        - name: proxy-config
          configMap:
            name: mcd-agent-metrics
        - name: proxy-tls
          secret:
            secretName: mcd-agent-metrics-tls

apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: rendered-demo-1
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/chrony.conf
          mode: 0644
          contents:
            source: data:,server%20ntp.example.com%20iburst%0Amakestep%201.0%203%0A
        - path: /usr/local/bin/etcd-member-add.sh
          mode: 0755
          contents:
            source: data:,echo%20from%20the%20config%0A
    systemd:
      units:
        - name: hello.service
          enabled: true
          contents: |
            [Service]
            ExecStart=/usr/bin/echo hello
            [Install]
            WantedBy=multi-user.target

apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: rendered-a, annotations: {a: b}, managedFields: [{manager: oc}]}
spec:
  osImageURL: registry.example/os@sha256:00
  kernelArguments: ['a="b c" d']
  kernelType: realtime
  extensions: [usbguard]
  fips: false
  config:
    ignition: {version: 3.6.0}
    passwd:
      users: [{name: core, sshAuthorizedKeys: [key], passwordHash: x, shell: /bin/sh}, {name: other}]
    storage:
      disks: [{device: /dev/vdb, partitions: [{number: 1}]}]
      directories: [{path: /etc/d, mode: 01777}]
      links: [{path: /etc/d/l, target: /etc/d/f, hard: true}]
      files:
        - path: /etc/d/f
          mode: 644
          user: {id: 1}
          group: {name: core}
          contents:
            source: "data:,a%20b"
            verification: {hash: sha256-0000000000000000000000000000000000000000000000000000000000000000}
    systemd:
      units: [{name: a.service, enabled: true, contents: "[Unit]", dropins: [{name: b.conf, contents: x}]}]

"""A cluster with OpenShift's real machine-config operator and controller, whose nodes run their DaemonSets' pods.

Real: etcd, kube-apiserver, kube-controller-manager's workload controllers, the operator, the controller (without boot
images and OS streams), and each daemon, which gets its pod's own command, environment, account and /rootfs.

Played: the installer, the cluster-version operator, the scheduler, the kubelets, CRI-O, Ignition, the sidecars and the
config server. A node has no ostree, and of its config's services none runs its real command.
"""

"""What every node starts with, and the paths through which a test picks the disruption that an update needs."""

from rigs.kubelet import KUBELET_UP
from rigs.pools.objects import Json
from rigs.scratch import file

# A change to any other path drains and reboots.
QUIET = "/etc/quiet.conf"
TUNED = "/etc/tuned.conf"  # Quiet too, and in the base config.
RESTARTS = "/etc/app/restart.conf"
DRAINS = "/etc/app/drain.conf"  # Restarts app.service too.
REBOOTS = "/etc/motd"

# What app.service does when a file of /etc/app has the word.
BROKEN = "broken"  # It fails, unless the node has MENDED.
MENDED = "/run/app-mended"
REWRITE_ME, REWRITTEN = "rewrite-me", "rewritten"

# The kubelet fails on BROKEN in the first, and quotes it. With the second, no service has a network.
KUBELET_CONFIG = "/etc/kubernetes/kubelet.conf"
OFFLINE = "/etc/systemd/system/service.d/offline.conf"
MUTES = "/etc/kubernetes/mute"  # It restarts the kubelet, which then runs and never reports.

PULL_SECRET = "/var/lib/kubelet/config.json"

_NOTHING = [{"type": "None"}]
_RESTART = [{"type": "Restart", "restart": {"serviceName": "app.service"}}]
_ACTIONS: dict[str, object] = {
    PULL_SECRET: _NOTHING,
    QUIET: _NOTHING,
    TUNED: _NOTHING,
    RESTARTS: _RESTART,
    MUTES: [{"type": "Restart", "restart": {"serviceName": "kubelet.service"}}],
    DRAINS: [{"type": "Drain"}, *_RESTART],
}
POLICY: Json = {
    "files": [{"path": path, "actions": actions} for path, actions in _ACTIONS.items()],
    "sshkey": {"actions": _NOTHING},
}

FILES = [
    *(file(f"/etc/base/{number}.conf", f"setting {number}\n" * 50) for number in range(40)),
    file(PULL_SECRET, '{"auths":{}}'),
    file(TUNED, "stock"),
]

# As in the real one, the program itself refuses a bad config, and says when it is ready.
_KUBELET = f"""[Unit]
StartLimitIntervalSec=0
[Service]
RuntimeDirectory=kubelet
Type=notify
NotifyAccess=all
ExecStart=sh -c 'if grep -qs {BROKEN} {KUBELET_CONFIG}; then echo cannot load: $$(cat {KUBELET_CONFIG}); exit 1; fi; \
    systemd-notify --ready; exec sleep infinity'
ExecStartPost=sh -c 'test -e {OFFLINE} || test -e {MUTES} || touch {KUBELET_UP}'
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
"""
_APP = f"""[Unit]
StartLimitIntervalSec=0
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'test -e {MENDED} || ! grep -rqs {BROKEN} /etc/app'
ExecStart=sh -c 'grep -rls {REWRITE_ME} /etc/app | xargs -r sed -i s/{REWRITE_ME}/{REWRITTEN}/'
[Install]
WantedBy=multi-user.target
"""
UNITS: list[Json] = [
    {"name": "kubelet.service", "enabled": True, "contents": _KUBELET},
    {"name": "app.service", "enabled": True, "contents": _APP},
]

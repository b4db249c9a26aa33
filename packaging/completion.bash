# shellcheck shell=bash
# Bash completion for mcd-agent. Where it offers nothing, bash completes file names.
# Generated from docs/commands.md by packaging/from_manual.py. Do not edit.

_mcd_agent() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=mcd-agent word words
    local commands="status doctor log show plan apply repair rollback recover judge finish-reboot diff render lint pool start firstboot-complete-machineconfig version"
    local with_values="--against --base --bundle --config --context --daemon --desired-configmap --fail-on --ignore --kind --kubeconfig --kubelet-healthz-endpoint --last --lock-timeout --machineconfig-file --metrics-url --name --node-name --once-from --output --payload-version --policy --pool --release --root --root-mount --since --sysroot --tls-cipher-suites --tls-min-version --trust --v --with -n -o -v"
    local -A flags=(
        ["status"]="--help --root --config --name --sysroot --output --lock-timeout"
        ["doctor"]="--help --bundle --with-contents --root --config --name --sysroot --output --lock-timeout"
        ["log"]="--help --since --boot --kind --last --diff --show-secrets --root --output"
        ["show"]="--help --show-secrets --root --config --name --sysroot --output --lock-timeout"
        ["plan"]="--help --build-in-secrets --root --config --name --sysroot --output --lock-timeout --with --pool --policy --force"
        ["apply"]="--help --reboot --now --retry --build-in-secrets --root --config --name --sysroot --output --lock-timeout --with --pool --policy --force"
        ["repair"]="--help --dry-run --root --config --name --sysroot --output --lock-timeout"
        ["rollback"]="--help --force --reboot --policy --root --config --name --sysroot --output --lock-timeout"
        ["recover"]="--help --reboot --skip-os --abandon --root --config --name --sysroot --output --lock-timeout"
        ["judge"]="--help --accept --root --config --name --sysroot --output --lock-timeout"
        ["finish-reboot"]="--help"
        ["diff"]="--help --fail-on --against --trust --daemon --name --stat --show-secrets --output --with --pool --policy --force"
        ["render"]="--help --pool --output"
        ["lint"]="--help --strict --ignore --base --name --pool --policy --output"
        ["pool"]="--help --kubeconfig --context --release --output"
        ["start"]="--help --node-name --root-mount --kubeconfig --metrics-url --kubelet-healthz-enabled --kubelet-healthz-endpoint --strict --observe --once-from --name --skip-reboot --desired-configmap --tls-cipher-suites --tls-min-version"
        ["firstboot-complete-machineconfig"]="--help --root-mount --machineconfig-file --persist-nics"
        ["version"]="--help"
        ["mcd-agent"]="--help --diff --show-secrets --partial --node-name --kubeconfig --root --config --name --sysroot --output --lock-timeout --once --version --v --payload-version"
    )
    local -A choices=(
        ["status -o"]="text json"
        ["status --output"]="text json"
        ["doctor -o"]="text json"
        ["doctor --output"]="text json"
        ["log --kind"]="apply repair rollback reboot trial recovery drift state"
        ["log -o"]="text json"
        ["log --output"]="text json"
        ["show -o"]="text json"
        ["show --output"]="text json"
        ["plan -o"]="text json"
        ["plan --output"]="text json"
        ["apply -o"]="text json"
        ["apply --output"]="text json"
        ["repair -o"]="text json"
        ["repair --output"]="text json"
        ["rollback -o"]="text json"
        ["rollback --output"]="text json"
        ["recover -o"]="text json"
        ["recover --output"]="text json"
        ["judge -o"]="text json"
        ["judge --output"]="text json"
        ["diff --fail-on"]="reboot drain change"
        ["diff --daemon"]="mcd-agent machine-config-daemon"
        ["diff -o"]="text json markdown"
        ["diff --output"]="text json markdown"
        ["render -o"]="yaml json"
        ["render --output"]="yaml json"
        ["lint -o"]="text json sarif"
        ["lint --output"]="text json sarif"
        ["pool -o"]="text json"
        ["pool --output"]="text json"
        ["mcd-agent -o"]="text json"
        ["mcd-agent --output"]="text json"
    )

    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ " $commands " = *" $word "* ]]; then
            command=$word
            break
        fi
    done

    # Bash splits --output=json into three words.
    if [[ $current = = ]]; then
        current=
    elif [[ $previous = = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if [[ " $with_values " = *" $previous "* ]]; then
        words=${choices["$command $previous"]:-}
    elif [[ $current = -* ]]; then
        words=${flags[$command]}
    elif [[ $command = mcd-agent && " ${COMP_WORDS[*]} " != *" --once "* ]]; then
        words="$commands --once"
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}

complete -o default -F _mcd_agent mcd-agent

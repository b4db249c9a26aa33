# An example of an OS image with a config built in. The context holds the binary RPM and config.yaml, a MachineConfig:
#
#     buildah build --build-arg BASE=YOUR_COREOS_IMAGE -f Containerfile.os DIRECTORY
#
# Where the base image has a config built in already, --with in place of --config adds to it.
# Anyone who can pull the image can read the config, so `apply` refuses a pull secret or a private key.
ARG BASE
FROM ${BASE}

# The build fails unless the image then matches the config. The agent's lock and result go, as /var is no part of an OS image.
RUN --mount=type=bind,target=/run/input \
    rpm --install /run/input/mcd-agent-[0-9]*."$(uname -m)".rpm && \
    mcd-agent apply --config /run/input/config.yaml && \
    mcd-agent --once && \
    rm -rf /var/lib/mcd-agent

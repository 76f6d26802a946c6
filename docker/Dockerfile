# docker build --file docker/Dockerfile [--build-arg ROS_DISTRO=humble] [--target robot|dev] .
ARG ROS_DISTRO=jazzy

FROM ros:${ROS_DISTRO}-ros-base AS robot
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# rosdep supplies ROS. The Python libraries are left to pip: Ubuntu's are too old for FiRL.
# hadolint ignore=DL3008
RUN --mount=source=src,target=/tmp/src \
    apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --default-yes --from-paths /tmp/src --ignore-src --rosdistro "$ROS_DISTRO" \
        --skip-keys "$(grep -oh 'python3-[a-z0-9-]*' /tmp/src/*/package.xml | xargs)" \
    && rm -rf /var/lib/apt/lists/*

# Give your own ids, to own what is written to runs/. Ubuntu 24.04's own user holds 1000,
# and root holds 0, so neither id need be free.
ARG USER_ID=1000
ARG GROUP_ID=1000
RUN if id ubuntu >/dev/null 2>&1; then userdel --remove ubuntu; fi \
    && groupadd --non-unique --gid "$GROUP_ID" firl \
    && useradd --no-log-init --create-home --non-unique --uid "$USER_ID" --gid firl \
        --shell /bin/bash firl \
    && install --directory --owner firl --group firl /opt/firl /opt/firl/runs
USER $USER_ID:$GROUP_ID
WORKDIR /opt/firl
COPY --chown=firl:firl . .
ARG PIP_NO_CACHE_DIR=1
RUN /ros_entrypoint.sh make robot-colcon && rm -rf log
ENTRYPOINT ["/opt/firl/docker/entrypoint.sh"]
STOPSIGNAL SIGINT
CMD ["firl", "--help"]

FROM robot AS simulation
ARG PIP_NO_CACHE_DIR=1
RUN /ros_entrypoint.sh make kernels EXTRAS=spot

FROM simulation AS dev
# An index with CPU builds of torch saves several gigabytes of CUDA libraries.
ARG PIP_EXTRA_INDEX_URL=""
ARG PIP_NO_CACHE_DIR=1
RUN /ros_entrypoint.sh make setup
CMD ["bash"]

FROM simulation AS runtime
CMD ["ros2", "launch", "firl_bringup", "spot_sim.launch.py"]

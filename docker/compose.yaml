# docker compose -f docker/compose.yaml run --rm SERVICE [LAUNCH ARGUMENTS]; see docs/docker.md.
name: firl

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    ROS_DISTRO: ${ROS_DISTRO:-jazzy}
    USER_ID: ${USER_ID:-1000}
    GROUP_ID: ${GROUP_ID:-1000}

x-runs: &runs
  type: bind
  source: ../runs
  target: /opt/firl/runs
  bind: {create_host_path: false} # Docker would create it for root

x-stack: &stack
  image: firl:${ROS_DISTRO:-jazzy}
  build: {<<: *build, target: runtime}
  # DDS reaches the host's viewers and drivers by its network and its shared memory.
  network_mode: host
  ipc: host
  init: true
  stop_grace_period: 30s # a robot sits down, and the report is written
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: [ROS_DOMAIN_ID]
  volumes: [*runs]

x-on-robot: &on-robot
  <<: *stack
  image: firl:${ROS_DISTRO:-jazzy}-robot
  build: {<<: *build, target: robot}

services:
  sim:
    <<: *stack
    entrypoint: [docker/entrypoint.sh, ros2, launch, firl_bringup, spot_sim.launch.py]

  replay:
    <<: *stack
    profiles: [replay]
    entrypoint: [docker/entrypoint.sh, ros2, launch, firl_bringup, replay.launch.py]

  spot:
    <<: *on-robot
    profiles: [spot]
    entrypoint: [docker/entrypoint.sh, ros2, launch, firl_bringup, spot.launch.py]
    # Passed on from your shell. The robot's address is an argument, and has no default.
    environment: [ROS_DOMAIN_ID, BOSDYN_CLIENT_USERNAME, BOSDYN_CLIENT_PASSWORD]

  robot:
    <<: *on-robot
    profiles: [robot]
    entrypoint: [docker/entrypoint.sh, ros2, launch, firl_bringup, robot.launch.py]

  firl:
    <<: *stack
    profiles: [firl]
    entrypoint: [docker/entrypoint.sh, firl]
    environment: [ROS_DOMAIN_ID, BOSDYN_CLIENT_USERNAME, BOSDYN_CLIENT_PASSWORD]

  dev:
    image: firl:${ROS_DISTRO:-jazzy}-dev
    build: {<<: *build, target: dev}
    profiles: [dev]
    init: true
    shm_size: 1gb

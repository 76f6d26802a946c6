name: images

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  colcon:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, humble]
    env:
      DISTRO: ${{ matrix.distro }}
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Make room for torch's CUDA libraries
        if: env.PIP_EXTRA_INDEX_URL == ''
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build each stage, which runs colcon build
        run: |
          for stage in robot runtime dev; do
            docker build --file docker/Dockerfile --target "$stage" --tag "firl:$stage" \
              --build-arg "ROS_DISTRO=$DISTRO" --build-arg PIP_EXTRA_INDEX_URL .
          done
      - name: Make sure that the robot's image has no simulator
        run: docker run --rm firl:robot sh -c 'firl up spot --help && ! python -c "import mujoco"'
      - name: Walk to a goal in the run-time image
        run: docker run --rm --init --shm-size 1g firl:runtime firl up mujoco --world flat
      - name: Make sure that the launch tests will not skip
        run: docker run --rm firl:dev python -c "import launch_pytest, launch_ros, ros2launch"
      - name: colcon build and colcon test
        run: docker run --rm --init --shm-size 1g firl:dev make colcon-test

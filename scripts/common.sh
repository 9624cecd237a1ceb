# Installing and building, for the scripts beside this file, which source it. It moves to the top of the project.
# shellcheck shell=bash disable=SC2034

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

library_packages=(
  libcli11-dev libdw-dev libelf-dev libfmt-dev nlohmann-json3-dev libzstd-dev libncurses-dev libarchive-dev
  libibverbs-dev librdmacm-dev libucx-dev libfabric-dev libacl1-dev libinih-dev
)
build_packages=(g++ cmake ninja-build python3 "${library_packages[@]}" libgtest-dev openmpi-bin libopenmpi-dev)

test_packages=(
  gfortran mpich libmpich-dev python3-mpi4py lammps lammps-examples hpcc ucx-utils tmux iproute2 procps gdb zstd
  libdebuginfod1 dpkg-dev file slurmctld slurmd slurm-client munge ibverbs-providers ibverbs-utils rdmacm-utils
  perftest qemu-system-x86 busybox-static cpio kmod clang-14 libclang-rt-14-dev openssh-client libhdf5-openmpi-dev libfabric-bin
  musl-tools environment-modules
)
lint_packages=(git clang-format-14 clang-tidy-14 shellcheck liblttng-ust-dev libhdf5-openmpi-dev) # other versions format differently
sanitize_packages=(clang-14 libclang-rt-14-dev zstd)
cross_packages=(g++-aarch64-linux-gnu g++-powerpc64le-linux-gnu)

die() {
  echo "$0: $*" >&2
  exit 1
}

# install_packages [PACKAGE]...: installs those of these and of the build's Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "$0: this is not Debian, so nothing is installed. Needed, by Debian's names: ${build_packages[*]} $*" >&2
    return
  fi
  for package in "${build_packages[@]}" "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# configure [CMAKE_OPTION]...: options stay in force for later calls.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B build --log-level=WARNING "$@"
}

# build [CMAKE_BUILD_OPTION]...
build() {
  configure
  cmake --build build --parallel "$(nproc)" "$@"
}

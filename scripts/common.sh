# shellcheck shell=bash
# What the scripts share: finding what is missing, installing it, and building.
#
#   PWJIT_BUILD_DIR     where to build; default: build
#   PWJIT_CMAKE_FLAGS   more arguments for CMake
#   PWJIT_TOOLS_DIR     where test tools that apt does not install go; default: ~/.cache/pwjit-tools
#   LLVM_CONFIG         the llvm-config of an LLVM that apt did not install

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build_dir=${PWJIT_BUILD_DIR:-build}
tools_dir=${PWJIT_TOOLS_DIR:-$HOME/.cache/pwjit-tools}
oldest_llvm=19
missing=()
reasons=()

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# need PACKAGE REASON [PROGRAM]: notes a Debian package, unless it or that program is present.
need() {
    if [[ -n ${3:-} ]] && command -v "$3" >/dev/null; then
        return
    fi
    if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) != installed ]]; then
        missing+=("$1")
        reasons+=("$2")
    fi
}

# Reads names such as llvm-22-dev, and prints the highest version that is recent enough.
newest_llvm() {
    sed -nE 's/.*llvm-([0-9]+)-dev.*/\1/p' | sort -n | awk -v oldest=$oldest_llvm '$1 >= oldest' |
        tail -n 1
}

installed_llvm() {
    { dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' 'llvm-*-dev' || true; } \
        2>/dev/null | sed -n '/^installed /p' | newest_llvm
}

need_build_tools() {
    need gcc "compiles pwjit" cc
    need g++ "has the C++ library that LLVM links against" c++
    need cmake "configures the build" cmake
    need ninja-build "runs the build" ninja
    need libxxhash-dev "hashes cache keys and checksums"
    need libgccjit-12-dev "is the second CPU compiler"
    need libjansson-dev "reads and writes the headers of .safetensors files"
    need libzip-dev "reads .npz files"
    need zlib1g-dev "is linked by LLVM"
    need libzstd-dev "is linked by LLVM"
    if [[ -z ${LLVM_CONFIG:-} && -z $(installed_llvm) ]]; then
        missing+=(llvm-dev)
        reasons+=("generates the kernels' machine code")
    fi
}

# Which LLVM apt has is known only once its lists are up to date.
choose_llvm_package() {
    local version i
    version=$(apt-cache search --names-only '^llvm-[0-9]+-dev$' | cut -d ' ' -f 1 | newest_llvm)
    for i in "${!missing[@]}"; do
        if [[ ${missing[i]} == llvm-dev ]]; then
            if [[ -z $version && $1 == updated ]]; then
                die "apt has no LLVM $oldest_llvm or later; install one and set LLVM_CONFIG to its llvm-config"
            fi
            missing[i]=llvm-${version:-$oldest_llvm}-dev
        fi
    done
}

list_missing() {
    local i
    say "$1"
    for i in "${!missing[@]}"; do
        printf '    %-18s %s\n' "${missing[i]}" "${reasons[i]}" >&2
    done
}

can_be_root() {
    ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }
}

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

install_missing() {
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        list_missing "Without apt, see to it that you have what these Debian packages hold:"
    elif can_be_root; then
        say "Some packages are missing; updating apt's lists"
        apt_get update || say "Not every list could be updated; going on with those there are"
        choose_llvm_package updated
        list_missing "Installing:"
        apt_get install --yes --no-install-recommends "${missing[@]}" >/dev/null
    else
        choose_llvm_package stale
        list_missing "These packages are missing:"
        say "Run this as root, then try again:"
        echo "    apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
        exit 1
    fi
    missing=()
    reasons=()
}

# configure [CMAKE_ARGUMENT...]
configure() {
    local flags version
    read -ra flags <<<"${PWJIT_CMAKE_FLAGS:-}"
    version=$(installed_llvm)
    if [[ -n ${LLVM_CONFIG:-}$version ]]; then
        flags+=(-DLLVM_CONFIG="${LLVM_CONFIG:-/usr/bin/llvm-config-$version}")
    fi
    say "Configuring $build_dir"
    CMAKE_GENERATOR=Ninja cmake -S . -B "$build_dir" --log-level WARNING "$@" "${flags[@]}" >/dev/null
}

# build TARGET...
build() {
    say "Building"
    cmake --build "$build_dir" --parallel "$(nproc)" --target "$@"
}

need_test_tools() {
    need_build_tools
    need pkg-config "finds the test libraries" pkg-config
    need libcriterion-dev "runs the C tests"
    need libmpfr-dev "is the reference for accuracy"
    need libdlpack-dev "is what our DLPack declarations are checked against"
    need opencl-c-headers "are what our OpenCL declarations are checked against"
    need ocl-icd-libopencl1 "loads OpenCL drivers"
    need spirv-tools "validates SPIR-V" spirv-val
    need python3-numpy "saves and loads the command line's test files"
    need python3-pytest "runs the command line's tests"
    if [[ $(uname -m) == x86_64 ]]; then
        need qemu-user "runs the AArch64 and RISC-V runtimes" qemu-riscv64
        need gcc-aarch64-linux-gnu "builds the AArch64 runtime"
        need libc6-dev-arm64-cross "is the AArch64 runtime's C library"
        need gcc-riscv64-linux-gnu "builds the RISC-V runtime"
        need libc6-dev-riscv64-cross "is the RISC-V runtime's C library"
    fi
}

# The tests that need what these three get are skipped without it.

install_lld() {
    [[ -z $(installed_llvm) ]] ||
        need "clang-$(installed_llvm)" "stands in for the toolchain of a plugin"
        need "lld-$(installed_llvm)" "is what our linker for AMD's GPUs is compared with"
    install_missing
}

fetch_hip_headers() {
    if [[ -d $tools_dir/hip ]] || ! command -v apt-get >/dev/null; then
        return
    fi
    say "Unpacking HIP's headers into $tools_dir; installing them would bring all of ROCm"
    local download
    mkdir -p "$tools_dir"
    download=$(mktemp -d "$tools_dir/download.XXXXXX")
    (cd "$download" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download libamdhip64-dev &&
        dpkg-deb --extract ./*.deb hip && mv hip "$tools_dir") || say "Going on without them"
    rm -r "$download"
}

install_pocl() {
    if [[ -e $tools_dir/pocl/complete ]]; then
        return
    elif command -v micromamba >/dev/null; then
        say "Installing PoCL from conda-forge into $tools_dir; Debian's takes no SPIR-V"
        micromamba create --quiet --yes --prefix "$tools_dir/pocl" --override-channels \
            -c conda-forge pocl-cpu=7
        touch "$tools_dir/pocl/complete"
    else
        say "Without micromamba there is no PoCL, and the OpenCL tests will be skipped"
    fi
}

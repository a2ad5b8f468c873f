# shellcheck shell=bash
# Builds and runs programs for 64-bit ARM. Source it after .ci/common.sh.

aarch64="aarch64-unknown-linux-gnu"

has_aarch64_library() { [ -d "$(rustc --print target-libdir --target $aarch64)" ]; }

# need_aarch64 makes `cargo build`, `run` and `test` work with `--target $aarch64`, under qemu on any other CPU.
# It may put another Rust first on the PATH, so call it in a subshell.
need_aarch64() {
    [ "$(uname -m)" != aarch64 ] || return 0
    if ! has aarch64-linux-gnu-gcc || ! has qemu-aarch64 || [ ! -e /usr/aarch64-linux-gnu/lib/crt1.o ]; then
        apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    fi
    # shellcheck disable=SC2154 # .ci/common.sh sets it.
    local conda_rust=$tools/aarch64 version=1.94.0
    if ! has_aarch64_library && [ ! -x "$conda_rust/bin/rustc" ] && ! rustup target add $aarch64; then
        has micromamba || fail "rustup gave no $aarch64; install that target, or micromamba for conda-forge's"
        micromamba create --yes --quiet --prefix "$conda_rust" --channel conda-forge \
            rust=$version rust-std-$aarch64=$version
    fi
    has_aarch64_library || export PATH=$conda_rust/bin:$PATH
    has_aarch64_library || fail "there is no Rust library for $aarch64; remove $conda_rust and run this again"

    export CC_aarch64_unknown_linux_gnu=aarch64-linux-gnu-gcc AR_aarch64_unknown_linux_gnu=aarch64-linux-gnu-ar
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
    # Another compiler's build scripts would push the usual ones out of the cache.
    export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/aarch64
}

# shellcheck shell=bash
# Checks the code for Windows, without linking or running it. Source it after .ci/common.sh.

windows="x86_64-pc-windows-msvc"

# need_windows makes `cargo clippy` work with `--target $windows`. Call it in a subshell.
need_windows() {
    has x86_64-w64-mingw32-gcc || apt_install gcc-mingw-w64-x86-64-win32
    has llvm-lib || apt_install llvm
    # The dependencies' build scripts compile C, for which MinGW has the headers.
    export CC_x86_64_pc_windows_msvc=x86_64-w64-mingw32-gcc AR_x86_64_pc_windows_msvc=llvm-lib
    if [ -d "$(rustc --print target-libdir --target $windows)" ] || rustup target add $windows; then return; fi

    has micromamba || fail "rustup gave no $windows; install that target, or micromamba for conda-forge's"
    local version sysroot
    version=$(rustc --version | cut -d' ' -f2)
    # shellcheck disable=SC2154 # .ci/common.sh sets it.
    sysroot=$tools/windows-$version
    [ -d "$sysroot/lib/rustlib/$windows" ] || CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet --no-deps \
        --prefix "$sysroot" --channel conda-forge "rust-std-$windows=$version"
    export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS=--sysroot=$sysroot
}

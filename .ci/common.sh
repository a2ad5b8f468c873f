# shellcheck shell=bash
# What .ci/run and .ci/long share. Source it from the repository's root.

export CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
# The end-to-end tests spend much of their time waiting.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$((2 * $(nproc)))}
# The scripts choose the back end and the database themselves.
unset BLINDPROP_KERNELS BLINDPROP_TEST_DATABASE_URL

# Tools that Debian does not package are installed here, and stay for the next run.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/blindprop-ci
export PATH="$tools/python/bin:$PATH:$tools/cargo/bin:$tools/conda/bin:/usr/sbin"

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }
fail() { echo "FAILED: $1" >&2 && exit 1; }
has() { command -v "$1" >/dev/null; }
cpu_has() { grep -qw "$1" /proc/cpuinfo; }
has_ifma() { cpu_has avx512ifma; }

# The back ends that this CPU has, one a line, the fastest first.
list_back_ends() {
    if has_ifma; then echo IFMA; fi
    if cpu_has avx2 && cpu_has fma && cpu_has bmi2; then echo AVX2; fi
    if cpu_has asimd; then echo NEON; fi
    echo portable
}

apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# need PROGRAM.. installs each missing program from the Debian package of the same name.
need() {
    local program missing=()
    for program; do has "$program" || missing+=("$program"); done
    [ "${#missing[@]}" = 0 ] || apt_install "${missing[@]}"
}

need_rust_component() { cargo "$1" --version >/dev/null 2>&1 || rustup component add "$2"; }

need_crate() { has "$1" || cargo install --locked --root "$tools/cargo" "$1"; }

need_cargo_deny() {
    # conda-forge's build saves minutes of compiling.
    if ! has cargo-deny && has micromamba; then
        micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge cargo-deny ||
            echo "conda-forge gave no cargo-deny, so it is compiled"
    fi
    need_crate cargo-deny
}

need_python_requirements() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement .ci/requirements.txt
}

# end_to_end ARGUMENT.. runs the end-to-end tests that the arguments select. Unlike cargo, it fails if there are none.
end_to_end() {
    local tests=(cargo test --workspace --locked --test end_to_end -- "$@") listed
    listed=$("${tests[@]}" --list) || fail "the end-to-end tests cannot be listed"
    grep -q ': test$' <<<"$listed" || fail "no end-to-end test matches: $*"
    "${tests[@]}"
}

# Builds the programs into $CARGO_TARGET_DIR/debug. With --examples cargo gives the dependencies the features that
# they have in tests, so it compiles none of them again.
build_programs() { cargo build --workspace --locked --examples "${@/#/--bin=}"; }

# lint_outside FOLDER [FLAG..] runs clippy on bench/ or fuzz/, each a workspace of its own. Starting from the main
# lock file gives them the product's dependencies, and lets them reuse those that have the same features.
lint_outside() {
    cp Cargo.lock "$1"
    cargo clippy --manifest-path "$1/Cargo.toml" --all-targets "${@:2}" -- -D warnings
}

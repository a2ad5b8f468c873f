# shellcheck shell=bash
# The Python package's checks. Source it after .ci/common.sh.

# check_python FOLDER installs the package there and tests it. Building with the whole workspace, where maturin would
# build one crate, gives every dependency the features that it has in the tests, so none is compiled again.
check_python() (
    cargo build --workspace --locked --lib --examples --features blindprop-python/extension
    mkdir "$1"
    cp -r python/blindprop "$1"
    cp "$CARGO_TARGET_DIR/debug/libblindprop_python.so" "$1/blindprop/_native.abi3.so"
    export PYTHONPATH=$1 MYPYPATH=$1
    pytest --quiet -p no:cacheprovider python/tests
    jupyter-execute python/examples/study.ipynb
    python -m mypy.stubtest --mypy-config-file python/pyproject.toml blindprop._native
)

# The wheel as a user gets it. It is a part of .ci/long.
check_installed_wheel() (
    local folder=$1 checkout=$PWD target
    target=$(realpath --canonicalize-missing "$CARGO_TARGET_DIR")
    need git
    Rscript -e 'library(reticulate)' 2>/dev/null || apt_install r-cran-reticulate
    need_python_requirements
    maturin build --release --manifest-path python/Cargo.toml --out "$folder/wheels"

    cd "$folder" || exit
    python3 -m venv fresh
    as_user() { env PATH="$folder/fresh/bin" "$@"; }
    as_user pip install --quiet --disable-pip-version-check wheels/blindprop-*-abi3-*.whl nbclient ipykernel
    cp "$checkout"/python/examples/* "$checkout/demo/data/iris.csv" .
    as_user jupyter-execute study.ipynb
    as_user blindprop dry-run iris.csv | tee from-wheel
    RETICULATE_PYTHON=$folder/fresh/bin/python Rscript from_r.R

    # This installs the last commit. It shares the target folder, so only the workspace's own crates are built again.
    # Cargo would later take those for builds of the checkout, so they are removed if the two differ.
    git -C "$checkout" diff --quiet HEAD || trap 'cd "$checkout" && cargo clean --quiet --release --workspace' EXIT
    as_user pip uninstall --quiet --yes blindprop
    CARGO_TARGET_DIR=$target fresh/bin/pip install --quiet --disable-pip-version-check \
        "git+file://$checkout#subdirectory=python"
    as_user blindprop dry-run iris.csv | cmp - from-wheel

    # This comes last, because a busy machine can fail it.
    as_user pip install --quiet --disable-pip-version-check --force-reinstall --no-deps wheels/blindprop-*-abi3-*.whl
    as_user python "$checkout/bench/frames.py"
)

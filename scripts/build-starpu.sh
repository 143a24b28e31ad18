#!/usr/bin/env bash
# Builds StarPU 1.4.7 with FxT from Debian's source package, once, and prints its prefix.
# Debian's binary packages are built without FxT, so they cannot trace.
set -euo pipefail

version=1.4.7
suite=trixie
cache=${FXTAIL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fxtail-tests}
prefix=$cache/starpu-$version

fetch_source() {
    local mirror
    # shellcheck disable=SC2016 # apt expands these fields
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror: run apt-get update" >&2; exit 1; }
    mkdir -p lists/partial cache
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >sources.list
    # A private list and state, so that the machine's own apt setup stays as it is.
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" source starpu
}

build() {
    fetch_source
    cd "starpu-$version"*/
    [ -x configure ] || autoreconf -fi
    ./configure --prefix="$prefix" --with-fxt --enable-maxcpus=128 --enable-mpi --disable-static \
        --disable-build-doc --disable-build-tests --disable-build-examples --disable-fortran \
        --disable-starpupy --disable-starpufft --disable-socl --disable-opencl --disable-cuda \
        --disable-starpu-top
    make -j"$(nproc)"
    make install
    touch "$prefix/complete"
}

if [ ! -e "$prefix/complete" ]; then
    work=$cache/starpu-build
    rm -rf "$work"
    mkdir -p "$work"
    echo "Building StarPU $version (log: $work/log)" >&2
    (cd "$work" && build) >"$work/log" 2>&1 &
    wait $! || { tail -n 30 "$work/log" >&2; exit 1; }
fi
echo "$prefix"

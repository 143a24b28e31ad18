#!/usr/bin/env bash
# Builds StarPU 1.4.7 with FxT from Debian's source package, once, and prints its prefix.
# Debian's binary packages are built without FxT, so they cannot trace.
#
# usage: build-starpu.sh [CUDA_FOLDER]
#
# With a folder that has CUDA's include/ and lib/, it builds a second StarPU: the library alone, with CUDA and OpenCL.
set -euo pipefail

version=1.4.7
suite=trixie
cache=${FXTAIL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fxtail-tests}
cuda=${1:+$(realpath "$1")}
prefix=$cache/starpu-$version${cuda:+-gpu}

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
    local options=(--prefix="$prefix" --with-fxt --enable-maxcpus=128 --disable-static
        --disable-build-doc --disable-build-tests --disable-build-examples --disable-fortran
        --disable-starpupy --disable-starpufft --disable-socl --disable-starpu-top)
    if [ -z "$cuda" ]; then
        ./configure "${options[@]}" --enable-mpi --disable-opencl --disable-cuda
        make -j"$(nproc)"
        make install
    else
        # The library has no kernels, so it needs no nvcc.
        LD_LIBRARY_PATH=$cuda/lib ./configure "${options[@]}" --disable-mpi --enable-opencl \
            --with-cuda-dir="$cuda" NVCC=true CFLAGS=-O1 ac_cv_header_cuda_gl_interop_h=no
        make -j"$(nproc)" SUBDIRS= install
        make -j"$(nproc)" -C src install
        # It comes with the tools, and every job warns without it.
        mkdir -p "$prefix/share/starpu/perfmodels/sampling"
    fi
    touch "$prefix/complete"
}

if [ ! -e "$prefix/complete" ]; then
    work=$cache/starpu-build${cuda:+-gpu}
    rm -rf "$work"
    mkdir -p "$work"
    echo "Building StarPU $version (log: $work/log)" >&2
    (cd "$work" && build) >"$work/log" 2>&1 &
    wait $! || { tail -n 30 "$work/log" >&2; exit 1; }
fi
echo "$prefix"

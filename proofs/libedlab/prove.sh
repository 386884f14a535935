#!/usr/bin/env bash
# Prove every build of libedlab's arithmetic for the platforms named, under gcc and clang.
# JOBS run at once: by default, one on each core.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A builds=(
    [x86-64]="field51 field25 field32 adx avx2 avx512 ifma4 ifma8 scalar64"
    [aarch64]="field51 field25 field32 neon scalar64"
    [armv7]="umaal+thumb neon+thumb"
    [cortex-m4]="umaal field32 field25 field32+small scalar32"
)
clang=$(command -v clang-14 || echo clang)

prove() {
    local platform=$1 compiler=$2 build=$3 said verdict status=0
    # A symbolic run is checked against a real one, so this processor must have the instructions.
    local -A needs=([adx]=adx [avx2]=avx2 [avx512]=avx512f [ifma4]=avx512ifma [ifma8]=avx512ifma)
    if [ -n "${needs[$build]:-}" ] && ! grep -qw "${needs[$build]}" /proc/cpuinfo; then
        verdict="skipped: this processor lacks ${needs[$build]}"
    elif said=$(${EDLAB:-edlab} prove "proofs/libedlab:$build" \
        --platform "$platform" --cc "$compiler" 2>&1); then
        verdict="$(grep -oE -m 1 '[0-9]+ of [0-9]+ contracts' <<<"$said") proved"
    else
        verdict="NOT PROVED"$'\n'"$said" status=1
    fi
    printf '%-10s %-9s %-14s %s\n' "$platform" "$compiler" "$build" "$verdict"
    return "$status"
}
export -f prove

: "${1:?name a platform: ${!builds[*]}}"
for platform in "$@"; do
    for compiler in gcc "${clang##*/}"; do
        for build in ${builds[$platform]}; do
            echo "$platform $compiler $build"
        done
    done
done | xargs -r -L 1 -P "${JOBS:-$(nproc)}" bash -c 'prove "$@"' prove

#!/usr/bin/env bash
# Prove every build of libedlab's arithmetic for the platforms named, under gcc and clang.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A builds=(
    [x86-64]="field51 field25 field32 adx avx2 avx512 ifma4 ifma8 scalar64"
    [aarch64]="field51 field25 field32 scalar64"
    [cortex-m4]="umaal field32 field25 field32+small scalar32"
)
# A symbolic run is checked against a real one, so this processor must have the instructions.
declare -A needs=([adx]=adx [avx2]=avx2 [avx512]=avx512f [ifma4]=avx512ifma [ifma8]=avx512ifma)
clang=$(command -v clang-14 || echo clang)

failed=0
for platform in "$@"; do
    for compiler in gcc "${clang##*/}"; do
        for build in ${builds[$platform]}; do
            printf '%-10s %-9s %-14s ' "$platform" "$compiler" "$build"
            if [ -n "${needs[$build]:-}" ] && ! grep -qw "${needs[$build]}" /proc/cpuinfo; then
                echo "skipped: this processor lacks ${needs[$build]}"
            elif said=$(${EDLAB:-edlab} prove "proofs/libedlab:$build" \
                --platform "$platform" --cc "$compiler" 2>&1); then
                grep -oE -m 1 '[0-9]+ of [0-9]+ contracts' <<<"$said" | sed 's/$/ proved/'
            else
                printf 'NOT PROVED\n%s\n' "$said"
                failed=1
            fi
        done
    done
done
exit "$failed"

#!/usr/bin/env bash
# Install the lab in each way that users do, outside the checkout, and run every suite from there.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$(command -v "${1:-python3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m build --outdir dist "$checkout" >/dev/null # An sdist, and a wheel from that.
"$python" -m venv lab
unset PYTHONPATH
export PATH="$scratch/lab/bin:$PATH" EDLAB_CACHE="$scratch/cache"

exits_with() {
    local code=0
    echo "edlab ${*:2}"
    edlab "${@:2}" >output.txt 2>&1 || code=$?
    [ "$code" -eq "$1" ] || { cat output.txt && false; }
}

row_is() {
    exits_with 0 "$1" "$2" "${@:4}" --json report.json
    grep "\"row\": \"$3\"" report.json
}

for source in dist/*.whl "$checkout" "git+file://$checkout"; do
    echo "pip install $source"
    pip uninstall --quiet --yes edlab 2>/dev/null
    pip install --quiet --disable-pip-version-check --prefer-binary "$source"
    row_is vectors edlab XXVVVVXXXXXX
done

# Where the hardware extra can be had, it brings numpy 1.26, the oldest that the lab allows.
if python -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then
    pip install --quiet --disable-pip-version-check --prefer-binary "${checkout}[hardware]"
    python -c 'from edlab.traces.hardware import package; package.load()'
fi

row_is audit libsodium XXXVXXXXXXXX --skip timing -o report
row_is audit openssl VVVVXXXXXXXV --skip timing
exits_with 1 ct control:wnaf --budget 5
exits_with 0 capture edlab --phase nonce --plan fixed-vs-random-key -n 200 -o set
exits_with 0 analyse set -o analysis
exits_with 0 export set -o set.h5
exits_with 0 import set.h5 -o copy
exits_with 1 faults edlab -n 200
exits_with 0 bench --only sign --peers libsodium --rounds 5
pip install --quiet --disable-pip-version-check --prefer-binary "${checkout}[proofs]"
exits_with 0 prove libsodium
exits_with 0 init rust mylib
echo "The installed lab works."

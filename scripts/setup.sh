#!/usr/bin/env bash
# Install what a make target needs, and do nothing if it is all there.
#
#     scripts/setup.sh [--dev | --packages] GROUP...
#
# Each GROUP is a list of Debian packages, scripts/packages/GROUP.txt. --dev adds the development
# tools to the virtual environment, and --packages makes no environment. EDLAB_NO_SETUP=1 is for
# those who provide all this themselves.
set -euo pipefail
[ -z "${EDLAB_NO_SETUP:-}" ] || exit 0
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}

# A line of a list is one of these:
#     PACKAGE              needed
#     PACKAGE?             left out where the system does not offer it
#     PACKAGE|OTHER        the first of them that the system offers
#     PACKAGE (PROGRAM)    left out where that program is installed in some other way
absent_packages() {
    local group entry program
    for group in "$@"; do
        grep -vE '^\s*(#|$)' "scripts/packages/$group.txt"
    done | sort -u | while read -r entry program; do
        command -v "${program//[()]/}" >/dev/null && continue
        # shellcheck disable=SC2086
        [[ $(dpkg-query -W -f ' ${db:Status-Status}' ${entry//[|?]/ } 2>/dev/null) == *' installed'* ]] ||
            echo "$entry"
    done
}

# The package to install for each entry, by the lists that apt has now.
choose_packages() {
    local entry package
    for entry in "$@"; do
        for package in ${entry//[|?]/ }; do
            if [[ $entry != *[\|?]* || $(LC_ALL=C apt-cache policy "$package") == *Candidate:\ [0-9]* ]]; then
                echo "$package"
                continue 2
            fi
        done
        [[ $entry == *\? ]] || echo "$package"
    done | sort -u
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system: \`edlab doctor\` says which tools are missing." >&2
        return
    fi
    local absent packages as_root=(env DEBIAN_FRONTEND=noninteractive)
    mapfile -t absent < <(absent_packages "$@")
    mapfile -t packages < <(choose_packages "${absent[@]}")
    [ ${#packages[@]} -gt 0 ] || return 0
    if [ "$(id -u)" -ne 0 ]; then
        if ! { sudo -n true || { [ -t 0 ] && sudo -v; }; } 2>/dev/null; then
            echo "Some system packages are missing. Run this line, then try again:" >&2
            echo "    sudo apt-get update && sudo apt-get install -y ${packages[*]}" >&2
            exit 3
        fi
        as_root=(sudo "${as_root[@]}")
    fi
    "${as_root[@]}" apt-get update -qq
    mapfile -t packages < <(choose_packages "${absent[@]}")
    echo "Installing ${packages[*]}" >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

find_python() {
    local python
    for python in python3 python3.13 python3.12 python3.11; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "edlab needs Python 3.11 or later. Run this line, then try again:" >&2
    echo "    sudo apt-get install -y python3.11 python3.11-venv" >&2
    exit 3
}

pip_install() {
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --prefer-binary "$@"
}

install_lab() {
    pip_install --editable '.[proofs]'
}

install_dev() {
    local command
    pip_install --editable '.[cluster,proofs]' --requirement scripts/requirements-dev.txt
    # The tests get chipwhisperer as its users are told to. cwtraces would bring its old numpy back.
    command=$("$venv/bin/python" -c 'from edlab.traces.hardware.package import INSTALL; print(INSTALL)')
    # shellcheck disable=SC2086
    pip_install ${command#pip install} cwtraces==0.2.0
}

# install_python NAME: run install_NAME, unless it has been run for these inputs.
install_python() {
    local stamp="$venv/.$1.stamp" inputs python
    inputs=$({
        pwd
        cat pyproject.toml scripts/{build_hook.py,requirements-dev.txt,setup.sh}
        cat traces/edlab/traces/hardware/package.py
    } | cksum)
    [ "$(cat "$stamp" 2>/dev/null)" != "$inputs" ] || return 0
    echo "Setting up $venv" >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$venv"
    fi
    "install_$1"
    echo "$inputs" >"$stamp"
}

case ${1:-} in
--packages)
    install_packages "${@:2}"
    ;;
--dev)
    install_packages "${@:2}"
    install_python dev
    cp "$venv/.dev.stamp" "$venv/.lab.stamp"
    ;;
*)
    install_packages "$@"
    install_python lab
    ;;
esac

# Sourced by the scripts beside it. Set PYTHON to choose the interpreter.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD

# Make the virtual environment .venv-NAME if it is missing, and enter it.
enter_venv() {
    [ -x ".venv-$1/bin/pip" ] || "${PYTHON:-python3}" -m venv ".venv-$1"
    export PATH="$root/.venv-$1/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1
}

# Stop unless each COMMAND is there; a Debian PACKAGE follows it after a colon.
need() {
    for pair in "$@"; do
        command -v "${pair%:*}" >/dev/null ||
            { echo "$0 needs ${pair%:*}; on Debian: apt-get install ${pair#*:}" >&2; exit 1; }
    done
}

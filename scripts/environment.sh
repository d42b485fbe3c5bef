# Sourced by the other scripts. It sets $root to the checkout and $bin to its environment's programs.
# $extra names the optional dependencies to install, and $PYTHON the interpreter to use.
root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)
bin=
for python in ${PYTHON:+"$PYTHON"} python3 python python3.14 python3.13 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null >/dev/null 2>&1; then
        bin=$("$python" "$root/scripts/environment.py" ${extra:-})
        break
    fi
done
if [ -z "$bin" ]; then
    echo "Trinitas needs Python 3.11 or later. Install it, or point \$PYTHON at it." >&2
    exit 1
fi

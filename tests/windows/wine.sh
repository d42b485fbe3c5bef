# Set up Windows' CPython under wine, and run the tests there. `scripts/suite windows` sources this.
# Everything is kept in one folder, and later runs reuse it. Only Debian's wine has been tried.
if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "Skipped: wine runs Windows' Python only on Linux on x86-64, and this is $(uname -sm)."
    exit
fi

export WINEPREFIX="${TMPDIR:-/tmp}/trinitas-windows-$(id -u)"
drive="$WINEPREFIX/drive_c"
# Users' folders have spaces and accents in their names.
checkout="$drive/Zoë's code/trinitas"
packages="$checkout/.venv/Lib/site-packages"

export WINEDEBUG=-all WINEPATH='C:\Python;C:\Python\Library\bin' LC_ALL=C.UTF-8 DISPLAY=
# Offer no .NET, browser, debugger or menu entry. numpy needs Microsoft's C runtime, which conda's Python has.
export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;ucrtbase=n,b'

windows() {
    wine "$@" </dev/null 2>&1 | cat  # Python does not start there if its output goes to a file
}

set_up_windows() {
    windows wineboot --init >/dev/null
    windows winecfg -v win10
    rm -rf "$drive/Python"
    # Python 3.12 calls two functions that wine 8 lacks.
    micromamba create --quiet --yes --prefix "$drive/Python" --platform win-64 --channel conda-forge python=3.11
    rm -rf "$drive/Python/lib"  # pip's files for Linux, which would hide Lib
    # Wheels that are built with Rust need ProcessPrng, which wine 8 lacks. This library only forwards it.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$drive/prng.def"
    x86_64-w64-mingw32-as /dev/null -o "$drive/empty.o"
    x86_64-w64-mingw32-ld --shared -e 0 -o "$drive/windows/system32/bcryptprimitives.dll" \
        "$drive/empty.o" "$drive/prng.def"
    # There is no git for Windows here, so the tests copy this repository.
    git init --quiet --initial-branch main --template= "$drive/repository"
    git -C "$drive/repository" -c user.name=test -c user.email=test@example.invalid \
        commit --quiet --allow-empty --message first
    touch "$WINEPREFIX/installed"
}

install_trinitas() {
    mkdir -p "$checkout"
    find "$checkout" -mindepth 1 -maxdepth 1 ! -name .venv -exec rm -rf {} +
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        tar -C "$root" --null --files-from - --ignore-failed-read -c | tar -C "$checkout" -x
    cd "$checkout"
    rm -f "$packages/sitecustomize.py"
    # The README's first command. Only what is imported gets compiled, which saves a minute.
    PIP_COMPILE=0 windows python.exe 'scripts\environment.py'
    "$bin/uv" pip install --quiet --python "$bin/python" --python-platform windows --python-version 3.11 \
        --only-binary :all: --target "$packages" --constraint constraints.txt \
        hypothesis jsonschema mcp pytest pytest-xdist trustme
    cp tests/windows/sitecustomize.py "$packages"
}

install_unless wine wine wine64
install_unless x86_64-w64-mingw32-ld binutils-mingw-w64-x86-64
[ -d "$WINEPREFIX" ] || mkdir -m 700 "$WINEPREFIX"
if [ ! -O "$WINEPREFIX" ]; then
    echo "$WINEPREFIX belongs to another user. Remove it, or set \$TMPDIR." >&2
    exit 1
fi
trap 'wineserver --kill || true' EXIT  # this prefix's only, with all that still runs in it
[ -e "$WINEPREFIX/installed" ] || set_up_windows
install_trinitas

# The model is fetched once for both systems.
models=$("$bin/python" -P -c '
from trinitas.embedding import model_files
print(model_files.locate(model_files.DEFAULT_MODEL, lambda: None).folder.parents[2])')
export HF_HUB_CACHE="Z:$models" HF_HUB_OFFLINE=1 TESTED_REPOSITORY='C:\repository' TESTED_PATIENCE=300
# ONNX Runtime would have wine start its desktop, which keeps the pipes of that process open for ever.
WINEDLLOVERRIDES="$WINEDLLOVERRIDES;explorer.exe="

[ $# -gt 0 ] || set -- -n 2 --dist worksteal @tests/windows/selection.txt
windows .venv/Scripts/python.exe -m pytest -p no:cacheprovider "$@"

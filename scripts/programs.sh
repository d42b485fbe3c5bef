# Functions that install the other programs which some tests need. Source it with $root set to the checkout.

# install_unless PROGRAM PACKAGE...: install Debian's packages, unless that program is there.
install_unless() {
    PATH="$PATH:/usr/sbin" command -v "$1" >/dev/null && return
    shift
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -q
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"
}

# Put Node 22 and the official JavaScript tools under .node, and on the PATH.
need_node() {
    node_home="$root/.node"
    PATH="$node_home/runtime/bin:$node_home/node_modules/.bin:$PATH"
    if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
        if ! command -v micromamba >/dev/null; then
            echo "This needs Node 22 or later. Install it, or install micromamba, which can fetch it." >&2
            exit 1
        fi
        micromamba create --quiet --yes --prefix "$node_home/runtime" --channel conda-forge nodejs=22
        hash -r
    fi
    if ! cmp -s "$root/tests/interop/package.json" "$node_home/installed.json"; then
        mkdir -p "$node_home"
        cp "$root/tests/interop/package.json" "$node_home/package.json"
        (cd "$node_home" && npm install --no-package-lock --no-audit --no-fund --loglevel=error)
        cp "$node_home/package.json" "$node_home/installed.json"
    fi
}

# Set $POSTGRES_PROGRAMS to the programs of a PostgreSQL with pgvector from conda-forge, unless it is set.
need_postgres() {
    [ -z "${POSTGRES_PROGRAMS:-}" ] || return 0
    # Not in the checkout: PostgreSQL refuses to run as root, and another user may not be let in there.
    postgres_home="${TMPDIR:-/tmp}/trinitas-postgresql-18-$(id -u)"
    [ -d "$postgres_home" ] || mkdir -m 755 "$postgres_home"
    if [ ! -O "$postgres_home" ]; then
        echo "$postgres_home belongs to another user. Remove it, or set \$TMPDIR." >&2
        exit 1
    fi
    if [ ! -e "$postgres_home/installed" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "This needs PostgreSQL with pgvector. Set \$POSTGRES_PROGRAMS, or install micromamba." >&2
            exit 1
        fi
        (umask 022 && micromamba create --quiet --yes --prefix "$postgres_home/runtime" --channel conda-forge \
            postgresql=18 'pgvector>=0.8')
        touch "$postgres_home/installed"
    fi
    export POSTGRES_PROGRAMS="$postgres_home/runtime/bin"
}

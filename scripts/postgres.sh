# Sourced after environment.sh. It sets $POSTGRES_PROGRAMS to the programs of a PostgreSQL with pgvector.
# Unless that is set already, they are installed from conda-forge.
if [ -z "${POSTGRES_PROGRAMS:-}" ]; then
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
fi

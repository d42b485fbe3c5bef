# Sourced after environment.sh. It puts Node 22 and the official JavaScript tools under .node, and on the PATH.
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

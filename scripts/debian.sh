# Sourced by the scripts that need Debian's packages.

# install_unless PROGRAM PACKAGE...
install_unless() {
    PATH="$PATH:/usr/sbin" command -v "$1" >/dev/null && return
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -q
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${@:2}"
}

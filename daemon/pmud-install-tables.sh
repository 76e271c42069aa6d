#!/bin/sh
set -eu

destination='@tables@'
tables=tools/perf/pmu-events/arch

usage() {
        cat <<EOF
Usage: pmud-install-tables [--to DIR] [SOURCE]
Install the Linux kernel's tables of vendor events and metrics, for pmud.

SOURCE is a kernel tree, a tar archive of one, or a linux-source Debian package.
Without it, the newest linux-source package that apt knows is downloaded.
DIR is $destination by default. A running pmud needs no restart.
EOF
}

fail() {
        echo "pmud-install-tables: $*" >&2
        exit 1
}

download() {
        command -v apt-get >/dev/null || fail "name a kernel tree or archive: there is no apt here"
        package=$(apt-cache pkgnames linux-source- | sort -V | tail -n 1)
        [ -n "$package" ] || fail "apt knows no linux-source package: run 'apt-get update'"
        (cd "$work" && apt-get download -o APT::Sandbox::User="$(id -un)" "$package" >&2)
        source=$(echo "$work"/*.deb)
}

unpack_package() {
        dpkg-deb --extract "$source" "$work/package"
        set -- "$work"/package/usr/src/linux-source-*.tar.*
        [ -f "$1" ] || fail "$source holds no kernel source"
        source=$1
}

unpack_archive() {
        mkdir "$work/tree"
        tar --extract --file "$source" --directory "$work/tree" --no-same-owner \
                --strip-components=1 --wildcards "*/$tables" ||
                fail "$source is no archive of a kernel tree"
        source=$work/tree
}

# The daemon goes by the mapfile, so each directory appears whole.
install_architecture() {
        new=$destination/.$1.new
        rm -rf "$new"
        cp -RL "$source/$tables/$1" "$new"
        chmod -R u=rwX,go=rX "$new"
        rm -rf "${destination:?}/$1"
        mv "$new" "$destination/$1"
}

source=
while [ $# -gt 0 ]; do
        case $1 in
        -h | --help) usage && exit ;;
        --to=?*) destination=${1#--to=} ;;
        --to) { [ -n "${2:-}" ] && destination=$2 && shift; } || { usage >&2 && exit 2; } ;;
        -*) usage >&2 && exit 2 ;;
        *) { [ -z "$source" ] && source=$1; } || { usage >&2 && exit 2; } ;;
        esac
        shift
done

umask 022
[ -z "$source" ] || [ -e "$source" ] || fail "$source does not exist"
{ mkdir -p "$destination" && [ -w "$destination" ]; } ||
        fail "cannot write to $destination: use sudo, or --to"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

[ -n "$source" ] || download
case $source in *.deb) unpack_package ;; esac
[ -d "$source" ] || unpack_archive

installed=
for architecture in arm64 x86; do
        [ -f "$source/$tables/$architecture/mapfile.csv" ] || continue
        install_architecture $architecture
        installed=yes
done
[ -n "$installed" ] || fail "there is no $tables/x86/mapfile.csv in $source"
echo "Installed the tables in $destination. They are under the kernel's licence, GPL-2.0."

# shellcheck shell=bash
# Sourced by the scripts, from the repository's root. Each need_* function checks for one tool,
# and says what it is about to install if the tool is missing.

TOOLS=$PWD/target/tools

# The commit of release 0.1, against which compatibility is checked.
RELEASE=b0b385e13e15accff581fd15c6e34d49962b0a0d

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
is_root() { [[ $(id -u) == 0 ]]; }
as_root() { if is_root; then "$@"; else sudo "$@"; fi; }

# Without a terminal, sudo cannot ask for a password.
can_use_apt() {
    have apt-get && { is_root || { have sudo && { [[ -t 0 ]] || sudo -n true 2>/dev/null; }; }; }
}

# Debian starts a package's service on installation unless policy-rc.d forbids it.
apt_install() (
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod +x "$policy"
    fi
    as_root apt-get update -qq >&2 || say "Some package lists are out of date; trying anyway"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" >&2
)

# install_package WHAT HOMEBREW_NAME APT_NAME...
install_package() {
    local what=$1 formula=$2
    shift 2
    if can_use_apt; then
        say "$what is missing: installing $* with apt"
        apt_install "$@"
    elif have brew; then
        say "$what is missing: installing $formula with Homebrew"
        brew install "$formula" >&2
    else
        die "$what is missing, and neither apt nor Homebrew can install it here"
    fi
}

# Looks where the private cluster does (host/cluster/binaries.rs).
have_postgres() {
    local server version
    for server in "$(command -v postgres)" /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres \
        {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin/postgres; do
        version=$("$server" --version 2>/dev/null) || continue
        [[ $version =~ [0-9]+ ]] && ((BASH_REMATCH[0] >= 14)) && return
    done
    return 1
}

postgres_from_conda() {
    local prefix=$TOOLS/postgres conda
    # Root's server runs as another account, which may not be able to enter the checkout.
    if is_root; then prefix=/opt/turnwise-postgres; fi
    if [[ ! -x $prefix/bin/postgres ]]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
            die "install PostgreSQL 14 or later, or set TURNWISE_PG_BIN to the folder of its initdb"
        say "PostgreSQL is missing: installing it from conda-forge into $prefix"
        "$conda" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge postgresql >&2
    fi
    export TURNWISE_PG_BIN=$prefix/bin
}

need_postgres() {
    if [[ -n ${TURNWISE_PG_BIN:-} ]] || have_postgres; then return; fi
    if can_use_apt || have brew; then install_package PostgreSQL postgresql@17 postgresql; fi
    have_postgres || postgres_from_conda
}

need_rust() {
    have cargo || die "Rust is missing: install it with rustup, then run this again"
}

# need_rust_target TARGET...
need_rust_target() {
    local target
    for target; do
        [[ -d $(rustc --print target-libdir --target "$target") ]] && continue
        have rustup || die "the Rust target $target is missing (conda-forge calls it rust-std-$target)"
        say "The Rust target $target is missing: installing it with rustup"
        rustup target add "$target" >&2
    done
}

need_rust_linters() {
    if cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1; then return; fi
    say "rustfmt or clippy is missing: installing them with rustup"
    rustup component add rustfmt clippy >&2
}

need_python() {
    have python3 || install_package Python python python3
}

need_php() {
    if ! { have php && php -r 'exit(extension_loaded("pdo_pgsql") && extension_loaded("curl") ? 0 : 1);'; }; then
        install_package "PHP with curl and its Postgres driver" php php-cli php-pgsql php-curl
    fi
    need_php_library GuzzleHttp php-guzzlehttp-guzzle
}

# need_php_library FOLDER APT_NAME: a library on PHP's include path, as Debian packages it.
need_php_library() {
    php -r "exit(stream_resolve_include_path('$1/autoload.php') ? 0 : 1);" && return
    can_use_apt || die "$1/autoload.php is not on PHP's include path; Debian has it in $2"
    say "$1 is missing: installing $2 with apt"
    apt_install "$2"
}

need_laravel() {
    need_php
    need_php_library Illuminate php-laravel-framework
}

need_composer() {
    have composer || install_package Composer composer composer
}

need_phpcs() {
    have phpcs || install_package PHP_CodeSniffer php-code-sniffer php-codesniffer
}

need_pgbouncer() {
    # Debian puts it in a folder that only root has on PATH.
    export PATH=$PATH:/usr/sbin
    have pgbouncer || install_package PgBouncer pgbouncer pgbouncer
}

need_promtool() {
    have promtool || install_package promtool prometheus prometheus
}

need_openssl() {
    have openssl || install_package OpenSSL openssl openssl
}

need_chromium() {
    have chromium || install_package Chromium chromium chromium
}

# need_python_tool NAME...: puts the versions that scripts/lib/python-tools.txt pins on PATH.
need_python_tool() {
    local venv=$TOOLS/python name pin
    if [[ ! -x $venv/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_package "Python's venv" python python3-venv
        python3 -m venv "$venv"
    fi
    for name; do
        pin=$(grep "^$name==" scripts/lib/python-tools.txt) || die "$name has no pinned version"
        [[ -e $venv/installed-$pin ]] && continue
        say "$name is missing: installing $pin with pip into $venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check "$pin" >&2
        touch "$venv/installed-$pin"
    done
    export PATH=$venv/bin:$PATH
}

# Lets the `python3` on PATH import clients/python.
need_python_client() {
    need_python_tool httpx sniffio
    export PYTHONPATH=$PWD/clients/python/src
}

need_semver_checks() {
    local version=0.51.0
    local root=$TOOLS/cargo-semver-checks-$version
    if [[ ! -x $root/bin/cargo-semver-checks ]]; then
        say "cargo-semver-checks is missing: compiling version $version into $root"
        # Unoptimised: that saves far more time in compiling than it costs in one check.
        cargo install --quiet cargo-semver-checks --version "$version" --locked --debug --root "$root" \
            --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false >&2
    fi
    export PATH=$root/bin:$PATH
}

# The folder in which cargo keeps this checkout's compiled dependencies.
build_directory() {
    cargo metadata --no-deps --format-version 1 | sed -E 's/.*"build_directory":"([^"]*)".*/\1/'
}

# cargo_in_release ARGUMENT...: runs cargo on the release's source, with its output in
# $RELEASE_TARGET. It shares this checkout's compiled dependencies, and overwrites nothing of it.
RELEASE_TARGET=$TOOLS/release-$RELEASE/target
cargo_in_release() (
    source=$(dirname "$RELEASE_TARGET")
    git cat-file -e "$RELEASE" || die "the release's commit is missing: run git fetch --unshallow"
    mkdir -p "$source"
    git archive "$RELEASE" | tar -x -C "$source"
    # Today's versions of the dependencies are the ones that are already compiled.
    cp Cargo.lock "$source"
    CARGO_BUILD_BUILD_DIR=$(build_directory)
    # Cargo would give the release's crates the file names of today's. Those built through a
    # wrapper get names of their own, and `env` is one that does nothing.
    export CARGO_BUILD_BUILD_DIR RUSTC_WORKSPACE_WRAPPER=env
    cd "$source" && CARGO_TARGET_DIR=$RELEASE_TARGET cargo "$@"
)

# Sets RELEASED_BINARY to an unoptimised build of the release's `turnwise`.
need_released_binary() {
    export RELEASED_BINARY=$RELEASE_TARGET/debug/turnwise
    [[ -x $RELEASED_BINARY ]] && return
    say "The released binary is missing: building it from commit $RELEASE"
    # With an example, the dependencies have the features that the tests give them.
    cargo_in_release build --workspace --bin turnwise --example own-table >&2
}

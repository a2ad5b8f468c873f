# shellcheck shell=bash
# A throwaway Postgres cluster on loopback. Source it after .ci/common.sh.

need_postgres() { compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql; }

# Postgres refuses to run as root.
as_database_user() {
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# What the server's command line starts with.
postgres_prefix=()

start_postgres() {
    postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    postgres_data=$1
    mkdir "$postgres_data"
    [ "$(id -u)" != 0 ] || chown postgres "$postgres_data"
    local port
    port=$(free_port)
    as_database_user "$postgres_bin/initdb" --auth=trust --username=blindprop --no-sync "$postgres_data" >/dev/null
    as_database_user "${postgres_prefix[@]}" "$postgres_bin/pg_ctl" start --wait --silent \
        --pgdata="$postgres_data" --log="$postgres_data/log" \
        --options="-h 127.0.0.1 -p $port -k $postgres_data -c max_connections=300"
    export BLINDPROP_TEST_DATABASE_URL="postgres://blindprop@127.0.0.1:$port/postgres"
}

stop_postgres() {
    [ -z "${postgres_data:-}" ] ||
        as_database_user "$postgres_bin/pg_ctl" stop --silent --mode=immediate --pgdata="$postgres_data" || true
    postgres_data=
    unset BLINDPROP_TEST_DATABASE_URL
}

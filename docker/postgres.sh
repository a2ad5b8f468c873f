# Starts Postgres with a database and a role for each service. A role reaches only its own, and only over TLS.
set -eu
# Not $PGDATA, which differs between the image's versions and may lie outside the volume.
volume=/var/lib/postgresql
cluster=$volume/cluster

if [ ! -d "$cluster" ]; then
    new=$volume/new
    rm -rf "$new"
    initdb --pgdata="$new" --encoding=UTF8 --locale=C --auth=reject >/dev/null
    printf '%s\n' 'local all postgres peer' 'hostssl sameuser all all scram-sha-256' >"$new/pg_hba.conf"
    postgres --single -D "$new" -c exit_on_error=on postgres </secrets/roles.sql >/dev/null
    mv "$new" "$cluster"
fi

exec postgres -D "$cluster" -h '*' -k /tmp -c ssl=on -c ssl_cert_file=/secrets/tls.pem -c ssl_key_file=/secrets/tls.key

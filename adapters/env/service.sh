#!/bin/sh
# Starts a server on the sandbox's loopback, or says whether it is ready. Nothing outlasts a run, so nothing is synced.
#
# Usage: service.sh postgresql|redis-server start|ready PORT
set -eu
port=$3 data=/var/tmp/.service-$3 bin=/var/tmp/.tools/$1/bin

if [ ! -d "$bin" ]; then
    echo "The image lacks $1. Run \`reprove env build\`, or give the service a \`command\`."
    exit 1
fi
case $1-$2 in
    postgresql-start)
        cp -R "$bin/../template" "$data"
        chmod 700 "$data"
        exec "$bin/postgres" -D "$data" -p "$port" -k /tmp -F -c full_page_writes=off -c shared_buffers=32MB
        ;;
    postgresql-ready) exec "$bin/pg_isready" --quiet --host=127.0.0.1 --port="$port" --username=postgres ;;
    redis-server-start) exec "$bin/redis-server" --port "$port" --bind 127.0.0.1 --save '' --dir /var/tmp ;;
    redis-server-ready) [ "$("$bin/redis-cli" -p "$port" ping)" = PONG ] ;;
esac

#!/bin/sh
# Usage: follow.sh EVENT. Prints its count on all CPUs five times a second, for a second.
set -eu

jq -nc --arg event "$1" '
    {method: "session.stage", params: {config: {name: "follow", events: [$event],
        target: {cpus: "all"}, interval_ms: 200, duration_ms: 1000}}},
    {method: "session.subscribe", params: {session: "follow"}},
    {method: "session.start", params: {session: "follow"}}
    | . + {jsonrpc: "2.0", id: .method}' |
    socat -t 60 - "UNIX-CONNECT:${PMUD_SOCKET:-/run/pmud/pmud.sock}" |
    jq -r --unbuffered '
        if .error then "\(.error.message)\n" | halt_error
        else select(.method == "session.interval").params | "\(.time_ns) \(.events[0].count)"
        end'

#!/bin/sh
# Usage: measure.sh [RESTART-COMMAND...]
set -eu
[ $# -gt 0 ] || set -- systemctl restart pmud

# call METHOD PARAMS: one request on a connection of its own. Prints the reply.
call() {
    jq -nc --arg method "$1" --argjson params "$2" '{jsonrpc: "2.0", id: 1, $method, $params}' |
        socat -t 60 - "UNIX-CONNECT:${PMUD_SOCKET:-/run/pmud/pmud.sock}"
}

# result METHOD PARAMS: prints the result, or fails with the error's message.
result() {
    reply=$(call "$@")
    printf '%s\n' "$reply" | jq -c '.result // error(.error.message)'
}

staged=$(result session.stage '{"config": {
    "name": "benchmark", "events": ["cpu-clock", "context-switches"],
    "target": {"cpus": "all"}, "claim": "exclusive", "duration_ms": 60000}}')
ours=$(printf '%s\n' "$staged" | jq -c '{session}')
result session.start "$ours" | jq -r '"session \(.session) is \(.state)"'

# The claim is exclusive, so anybody else is told who holds it.
theirs=$(result session.stage '{"config": {"target": {"cpus": "all"}}}' | jq -c '{session}')
call session.start "$theirs" |
    jq -r '.error.data | "\(.kind): held by \(.holders[0] | "\(.name) of uid \(.uid)")"'

result session.read "$ours" | jq -r '.events[] | "so far: \(.count) \(.name)"'
stopped=$(result session.stop "$ours")
printf '%s\n' "$stopped" | jq -r '.events[] | "in all: \(.count) \(.name) (\(.quality))"'

"$@"
[ "$(result session.read "$ours")" = "$stopped" ]
echo "the result is the same after a restart"

#!/usr/bin/env bash
# tools/dist_train.sh CONFIG PROCESSES [flags of tools/train.py]
# For several machines, run it on each with NNODES, NODE_RANK, MASTER_ADDR and perhaps PORT set.
set -euo pipefail

if [[ $# -lt 2 ]]; then
    echo "usage: $0 CONFIG PROCESSES [flags of tools/train.py]" >&2
    exit 2
fi
if [[ ${NNODES:-1} == 1 && -z ${PORT:-} ]]; then  # any free port, on loopback
    meeting=(--rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1)
else
    meeting=(--nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}"
             --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}")
fi
exec python -m torch.distributed.run --nproc-per-node="$2" "${meeting[@]}" \
    "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"

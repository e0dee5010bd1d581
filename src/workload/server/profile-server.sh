#!/bin/sh
# Usage: profile-server.sh TOOL FOLDER COMMAND...
# Runs a server under py-spy, nsys or rocprofv3. Arbor makes FOLDER/.begin once the server is warm and FOLDER/.end after
# its load. This answers with .begun, and with .ended once the profile is in FOLDER.
tool=$1
folder=$2
shift 2

# Fails if the server ends first.
await() {
  until [ -e "$folder/$1" ]; do
    kill -0 "$server" 2>/dev/null || return 1
    sleep 0.05
  done
}

case ${tool##*/} in
  py-spy)
    "$@" &
    server=$!
    await .begin || exit 1
    # The tool takes this shell's place, as many hosts let a process trace only its descendants.
    { await .end && kill -INT $$; } &
    touch "$folder/.begun"
    exec "$tool" record --pid "$server" --subprocesses --native --full-filenames --format raw --rate 50 \
      --output "$folder/stacks"
    ;;
  nsys)
    "$tool" launch --session-new=arbor --trace=cuda --cuda-graph-trace=node "$@" &
    server=$!
    await .begin && "$tool" start --session=arbor --sample=none --output="$folder/trace"
    touch "$folder/.begun"
    await .end && "$tool" stop --session=arbor
    "$tool" stats --report cuda_gpu_kern_sum --format csv --force-export=true --output "$folder/kernels" \
      "$folder/trace.nsys-rep"
    rm -f "$folder"/trace.*
    ;;
  rocprofv3)
    # It cannot be told to begin, so the start and the warm-up are in the trace. Each process writes as it ends.
    setsid "$tool" --kernel-trace --stats --output-format csv --output-directory "$folder" -- "$@" &
    server=$!
    touch "$folder/.begun"
    await .end && kill -s TERM -- "-$server"
    wait "$server"
    while kill -s 0 -- "-$server" 2>/dev/null; do sleep 0.05; done
    ;;
esac
touch "$folder/.ended"

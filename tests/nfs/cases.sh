#!/bin/sh
# Runs under tests/with-nfs. It only does things and keeps their traces in /host; test_nfs.py judges them.
program="/host/gpubatch-faulty --backend=cpu --threads=1 --quiet"

# record NAME COMMAND...
record() {
    name=$1
    shift
    "$@" >"/host/$name.log" 2>&1 </dev/null
    echo $? >"/host/$name.status"
}

# together NAME [VARIABLE=VALUE]... -- WORD...: one job with a rank on each host
together() {
    name=$1 variables=
    shift
    for word; do
        shift
        [ "$word" != -- ] || break
        variables="$variables $word"
    done
    # shellcheck disable=SC2086 # lists of words
    record "$name" on-two-hosts env $variables $program "$@"
}

# alone NAME HOST [VARIABLE=VALUE]... -- WORD...: a job of one rank
alone() (
    name=$1 variables=FAULT_HOST=host$2
    cd "/mnt/$2" || exit
    shift 2
    for word; do
        shift
        [ "$word" != -- ] || break
        variables="$variables $word"
    done
    # shellcheck disable=SC2086 # lists of words
    record "$name" env $variables $program "$@"
)

# Until the job in the background has come to its planted wait, or has ended.
await() {
    until [ -e /mnt/waiting ] || [ -e "/host/$1.status" ]; do sleep 0.2; done
}

cp -a /host/export/. /srv

together outputs -- --set=stack.seed=1 /host/outputs.ini
for host in 0 1; do cp -r "/mnt/$host/new" "/host/seen-by-$host"; done
together outputs-without-locks FOLDER=unlocked FAULT_LOCKS=37 -- --set=stack.seed=1 /host/outputs.ini

together stopped FAULT_CALL=kernel FAULT_EFFECT=usr1 FAULT_RANK=1 FAULT_AT=9 -- /host/long.ini
together resumed -- --report=resumed.json /host/long.ini

together batch -- --report=batch.json /host/batch.ini
cat /mnt/0/in/2.png /mnt/0/in/2.png >/dev/null # host 0 now has it cached, whichever host took that item
cp /host/other.png /mnt/1/in/2.png
together batch-again -- --report=batch-again.json --ranks-per-item=2 /host/batch.ini

ls /mnt/1/both.h5 2>/dev/null # host 1 now remembers that there is none
alone first 0 NAME=first FAULT_CALL=flush FAULT_EFFECT=wait -- /host/constant.ini &
await first
alone second 1 NAME=second -- /host/constant.ini
rm -f /mnt/waiting
wait
alone third 1 NAME=third -- /host/constant.ini
alone killed 0 NAME=killed FAULT_CALL=flush FAULT_EFFECT=kill -- /host/constant.ini
alone heir 1 NAME=heir -- /host/constant.ini

alone rewritten 0 FAULT_CALL=write FAULT_EFFECT=wait FAULT_AT=40 -- --host-memory=100K /host/reader.ini &
await rewritten
dd if=/dev/zero of=/mnt/1/read.h5 bs=4096 seek=200 count=1 conv=notrunc 2>/dev/null
rm -f /mnt/waiting
wait

cp -r /srv /host/server

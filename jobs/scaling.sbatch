#!/bin/bash
# Measures strong and weak scaling on 1, 2, 4 and so on up to all tasks, and prints a table.
#   sbatch --nodes=4 jobs/scaling.sbatch [FLAG]...
# Strong scaling keeps arrays of SIDE x SIDE. Weak scaling gives each rank that many rows. Reports stay in out/.
#SBATCH --partition=main
#SBATCH --job-name=gpubatch-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=20

set -eu
PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed
side=${SIDE:-16384}
folder=out/scaling-$SLURM_JOB_ID
mkdir -p "$folder"

array() { # NAME ROWS COLUMNS
    printf '[%s]\nop = generate\npattern = normal\nrows = %s\ncolumns = %s\n\n' "$@"
}

# The step runs twice, and the second is timed. Only one element of each result is written.
step() { # NAME KEY...
    for name in "$1_first" "$1"; do
        printf '%s\n' "[$name]" "${@:2}" "" "[${name}_corner]" "op = copy" "input = $name" "rows = :1" "columns = :1" \
            "output = $folder/corners.h5" ""
    done
}

write_job() { # ROWS
    array a "$1" "$side"
    array b "$side" "$side"
    step matmul "op = matmul" "a = a" "b = b"
    step iterations "op = stencil" "input = a" "weights = 0 1 0 | 1 0 1 | 0 1 0" "divisor = 4" "iterations = 960"
    step transpose "op = transpose" "input = a"
    array table $((64 * $1)) $(((side + 63) / 64))
    step gram "op = matmul" "a = table" "b = table" "transpose_a = yes"
}

measure() { # KIND RANKS ROWS FLAG...
    write_job "$3" >"$folder/$1-$2.ini"
    srun --mpi=pmix --ntasks="$2" --nodes=$((($2 - 1) / SLURM_NTASKS_PER_NODE + 1)) \
        --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
        gpubatch --fuse=no --report="$folder/$1-$2.json" "${@:4}" "$folder/$1-$2.ini" >"$folder/$1-$2.txt"
    reports+=("$folder/$1-$2.json")
}

reports=()
for ((ranks = 1; ranks < 2 * SLURM_NTASKS; ranks *= 2)); do
    used=$((ranks < SLURM_NTASKS ? ranks : SLURM_NTASKS))
    measure strong "$used" "$side" "$@"
    measure weak "$used" $((used * side)) "$@"
done

awk -F '[ ":,]+' '
    FNR == 1 { kind = FILENAME ~ /\/strong-[0-9]+\.json$/ ? "strong" : "weak" }
    $2 == "ranks" { ranks = $3; if (kind == "strong") counts[++runs] = ranks }
    $2 == "transport" { transport[kind, ranks] = $3 }
    $2 == "name" { name = $3 }
    $2 == "total" { ms[kind, ranks, name] = 1000 * $3 }
    END {
        printf "%-10s %-6s %5s %-14s %10s %8s %10s\n", "step", "kind", "ranks", "transport", "ms", "speedup", "efficiency"
        split("matmul iterations transpose gram", steps, " ")
        split("strong weak", kinds, " ")
        for (s = 1; s in steps; s++)
            for (k = 1; k in kinds; k++)
                for (r = 1; r <= runs; r++) {
                    name = steps[s]; kind = kinds[k]; ranks = counts[r]
                    speedup = ms[kind, 1, name] / ms[kind, ranks, name] * (kind == "weak" ? ranks : 1)
                    printf "%-10s %-6s %5d %-14s %10.2f %8.2f %9.0f%%\n", name, kind, ranks, transport[kind, ranks],
                        ms[kind, ranks, name], speedup, 100 * speedup / ranks
                }
    }' "${reports[@]}" | tee "$folder/table.txt"

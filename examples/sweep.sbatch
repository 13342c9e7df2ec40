#!/bin/bash
# A sweep in eight parts. Submit it with `sbatch examples/sweep.sbatch`, and then run `gtd merge shards`.
# After a failure submit it again: the parts that are complete are skipped.
#SBATCH --job-name=gtd-sweep
#SBATCH --array=0-7
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00

# Every part must use one SIMD path, so name one that all the nodes have.
gtd compare chain-50 --algorithm gtd2,tdrc --alpha '2^-12..2^0' --eta '2^-2..2^2' --steps 1e5 --runs 200 \
  --simd avx2 --threads "$SLURM_CPUS_PER_TASK" --shard "$SLURM_ARRAY_TASK_ID/8" --out shards

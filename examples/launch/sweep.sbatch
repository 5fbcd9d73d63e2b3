#!/usr/bin/env bash
# Six jobs work through one sweep. Each claims cells with a file lock, so none is run twice, and a job that is
# requeued goes on from its cell's last checkpoint. The folder must be on a shared file system with locks.
#SBATCH --job-name=toolkeep-sweep
#SBATCH --array=1-6
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=256G
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

torchrun --standalone --nproc-per-node=4 -m toolkeep bench toy --out "${SWEEP:?name the shared folder}" \
    --preset paper --model "${MODEL:-facebook/opt-13b}" --answers tools --answers direct --seeds 10 \
    --set runtime.parallel=fsdp --set runtime.precision=bf16 --set runtime.activation_checkpointing=true

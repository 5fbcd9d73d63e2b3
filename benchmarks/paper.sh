#!/usr/bin/env bash
# The paper's experiments at a size for a CPU. Finished work is kept, so rerun it after a kill.
#
#   benchmarks/paper.sh [STAGE...]     stages: toy methods sizes paper advanced forgetting glue tagger snips direct base (default: all)
#
# OUT is where the results go (default: results). GLUE_DATA is a folder with GLUE in its official layout;
# without it the rows come from the Hugging Face hub. SNIPS_DATA is a folder with a task folder for each SNIPS tool.
set -euo pipefail

out=${OUT:-results}
six_cells=(--answers tools --answers direct --strategy replay --strategy sequential --strategy mixed)

toy() {
    toolkeep bench toy --out "$out/quick" "${six_cells[@]}" --seeds 3
}

methods() {
    toolkeep bench toy --out "$out/quick" --strategy der --strategy ewc --strategy balanced
}

advanced() {
    toolkeep bench advanced --out "$out/quick" "${six_cells[@]}"
}

# The default model, SmolLM2-135M, is the fourth size; the toy stage has it.
sizes() {
    toolkeep bench toy --out "$out/quick" --strategy sequential --strategy replay \
        --model distilbert/distilgpt2 --model openai-community/gpt2 --model HuggingFaceTB/SmolLM2-360M-Instruct
}

fit() {
    [ -d "$out/classifiers/$1" ] || toolkeep fit-classifier "$@" --out "$out/classifiers/$1" \
        --learning-rate 3e-5 ${GLUE_DATA:+--data "$GLUE_DATA"}
}

bench_glue() {
    fit cola --epochs 2
    fit qqp --epochs 1 --rows 12000
    toolkeep bench glue --out "$out/quick" "$@" ${GLUE_DATA:+--data "$GLUE_DATA"} \
        --classifier mnli=FacebookAI/roberta-large-mnli \
        --classifier sst2=distilbert/distilbert-base-uncased-finetuned-sst-2-english \
        --classifier cola="$out/classifiers/cola" --classifier qqp="$out/classifiers/qqp"
}

glue() {
    bench_glue "${six_cells[@]}"
}

tagger() {
    toolkeep bench toy --out "$out/quick" --engine tagger
    toolkeep bench advanced --out "$out/quick" --engine tagger
    bench_glue --engine tagger
}

snips() {
    toolkeep bench "$SNIPS_DATA" --out "$out/quick" --engine auto --set train_rows=200
}

# A checkpoint is 1.5 GB, and one a minute would add a tenth to the time.
papers_recipe() {
    toolkeep bench toy --out "$out/paper" --preset paper --model openai-community/gpt2 \
        --set recipe.checkpoint_seconds=900 "$@"
}

paper() {
    papers_recipe --strategy sequential --strategy replay
}

direct() {
    papers_recipe --answers direct --strategy sequential --strategy replay --strategy mixed
}

# Is it the base model that decides how much arithmetic is learned? The default one is of GPT-2's size.
base() {
    toolkeep bench toy --out "$out/base" --preset paper --answers direct --strategy sequential \
        --set test_rows=500 --set recipe.checkpoint_seconds=900
}

# Does the paper's gentler recipe keep more of Advanced without replay? Small batches make up for the few rows.
forgetting() {
    toolkeep bench advanced --out "$out/forgetting" --preset paper --model distilbert/distilgpt2 \
        --strategy sequential --set train_rows=640 --set test_rows=50 --set recipe.batch_size=8 \
        --set recipe.checkpoint_seconds=900
}

all=(toy methods sizes paper advanced forgetting glue tagger snips direct base)
[ $# -gt 0 ] || set -- "${all[@]}"
for stage in "$@"; do
    [[ " ${all[*]} " == *" $stage "* ]] || { echo "unknown stage $stage (choose from: ${all[*]})" >&2; exit 2; }
    [ "$stage" != snips ] || [ -n "${SNIPS_DATA:-}" ] || { echo "set SNIPS_DATA, or name the other stages" >&2; exit 2; }
done
for stage in "$@"; do
    "$stage"
done

sweeps=()
for folder in "$out/quick" "$out/paper" "$out/base" "$out/forgetting"; do
    [ ! -f "$folder/runs.json" ] || sweeps+=("$folder")
done
toolkeep report "${sweeps[@]}" --out "$out/report"

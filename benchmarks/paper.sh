#!/usr/bin/env bash
# The paper's experiments at a size for a CPU, cheapest first. Finished work is kept, so rerun it after a kill.
#
#   benchmarks/paper.sh [STAGE...]     stages: toy methods sizes paper advanced glue (default: all)
#
# OUT is where the results go (default: results). GLUE_DATA is a folder with GLUE in its official layout;
# without it the rows come from the Hugging Face hub.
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

glue() {
    for task in cola qqp; do
        [ -d "$out/classifiers/$task" ] || toolkeep fit-classifier "$task" --out "$out/classifiers/$task" \
            --encoder sentence-transformers/all-MiniLM-L6-v2 --rows 8500 --epochs 2 --learning-rate 1e-4 \
            ${GLUE_DATA:+--data "$GLUE_DATA"}
    done
    toolkeep bench glue --out "$out/quick" "${six_cells[@]}" ${GLUE_DATA:+--data "$GLUE_DATA"} \
        --classifier mnli=FacebookAI/roberta-large-mnli \
        --classifier sst2=distilbert/distilbert-base-uncased-finetuned-sst-2-english \
        --classifier cola="$out/classifiers/cola" --classifier qqp="$out/classifiers/qqp"
}

paper() {
    toolkeep bench toy --out "$out/paper" --preset paper --model openai-community/gpt2 \
        --strategy sequential --strategy replay --set recipe.checkpoint_seconds=900
}

all=(toy methods sizes paper advanced glue)
[ $# -gt 0 ] || set -- "${all[@]}"
for stage in "$@"; do
    [[ " ${all[*]} " == *" $stage "* ]] || { echo "unknown stage $stage (choose from: ${all[*]})" >&2; exit 2; }
done
for stage in "$@"; do
    "$stage"
done

sweeps=()
for folder in "$out/quick" "$out/paper"; do
    [ ! -f "$folder/runs.json" ] || sweeps+=("$folder")
done
toolkeep report "${sweeps[@]}" --out "$out/report"

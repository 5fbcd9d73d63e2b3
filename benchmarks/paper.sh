#!/usr/bin/env bash
# The runs behind docs/reproduction.md, at a size for a CPU, cheapest first. Each stage adds its finished cells
# to the ledger. Finished work is kept, so run it again after a kill.
#
#   benchmarks/paper.sh [STAGE...]     default: all of `stages`, below
#
# OUT is where the sweeps go (default: results). GLUE_DATA is a folder with GLUE in its official layout; without it
# the rows come from the Hugging Face hub. SNIPS_DATA is a folder named snips, with a task folder for each tool.
# LEDGER_OPTIONS go to `ledger.py add`, as in "--commit HASH --untimed".
set -euo pipefail

stages=(snips tagger toy sizes direct advanced_rows advanced advanced_direct glue glue_direct glue_rows)
small=distilbert/distilgpt2
default=HuggingFaceTB/SmolLM2-135M-Instruct

here=$(dirname "$0")
out=${OUT:-results}
# The commit is read now, since the checkout may move on while the queue runs.
ledger_options=${LEDGER_OPTIONS:---commit $(git -C "$here" rev-parse --short HEAD)}
# A checkpoint of a whole model is 1.5 GB, and one a minute would add a tenth to the time.
papers_recipe=(--preset paper --set recipe.checkpoint_seconds=900 --set runtime.pass_tokens=2048)

bench() {
    local status=0
    toolkeep bench "$@" --out "$out/$stage" || status=$?
    [ ! -f "$out/$stage/runs.json" ] || python "$here/ledger.py" add "$out/$stage" $ledger_options
    return "$status"
}

fit() {
    [ -d "$out/classifiers/$1" ] || toolkeep fit-classifier "$@" --out "$out/classifiers/$1" \
        --learning-rate 3e-5 ${GLUE_DATA:+--data "$GLUE_DATA"}
}

bench_glue() {
    fit cola --epochs 2
    fit qqp --epochs 1 --rows 12000
    bench glue "$@" ${GLUE_DATA:+--data "$GLUE_DATA"} \
        --classifier mnli=FacebookAI/roberta-large-mnli \
        --classifier sst2=distilbert/distilbert-base-uncased-finetuned-sst-2-english \
        --classifier cola="$out/classifiers/cola" --classifier qqp="$out/classifiers/qqp"
}

snips() {
    bench "${SNIPS_DATA:?set it, or name the other stages}" --engine tagger --set train_rows=200
}

tagger() {
    bench toy --engine tagger
    bench advanced --engine tagger
}

toy() {
    bench toy --model "$small" --seeds 10
}

# Does a larger model forget less, or one that already calls tools, as Granite does?
sizes() {
    bench toy --strategy sequential --set test_rows=50 \
        --model "$default" --model HuggingFaceTB/SmolLM2-360M-Instruct --model ibm-granite/granite-4.0-350m
}

# The paper's central comparison, on all training rows.
direct() {
    bench toy "${papers_recipe[@]}" --model "$default" --answers direct --set test_rows=500
}

# Does the paper's recipe, on all training rows, keep more of Advanced without replay?
advanced_rows() {
    bench advanced "${papers_recipe[@]}" --model "$small" --strategy sequential --set test_rows=200
}

advanced() {
    bench advanced --model "$small" --seeds 10
    bench advanced --model "$default" --strategy sequential
}

advanced_direct() {
    bench advanced --answers direct --model "$small"
    bench advanced --answers direct --model "$default" --strategy mixed
}

glue() {
    bench_glue --engine tagger
    bench_glue --model "$small" --seeds 3
}

# Direct answers call no classifier.
glue_direct() {
    local direct=(glue --answers direct ${GLUE_DATA:+--data "$GLUE_DATA"})
    bench "${direct[@]}" --model "$small"
    bench "${direct[@]}" --model "$small" --strategy mixed --set train_rows=2560
    bench "${direct[@]}" --model "$default" --strategy mixed
}

# Do more training rows end the miscopied sentences?
glue_rows() {
    bench_glue --model "$default" --strategy replay
    bench_glue --model "$default" --strategy replay --set train_rows=2560
}

[ $# -gt 0 ] || set -- "${stages[@]}"
for stage in "$@"; do
    [[ " ${stages[*]} " == *" $stage "* ]] || { echo "unknown stage $stage (choose from: ${stages[*]})" >&2; exit 2; }
done
for stage in "$@"; do
    "$stage"
done

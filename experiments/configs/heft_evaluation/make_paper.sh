#!/usr/bin/env bash
# Runs heft_evaluation.json, writes its tables and figures, and typesets them if pdflatex is installed.
# Usage: make_paper.sh [PATH_TO_SCHEDLAB [OUTPUT_DIRECTORY [FLAG_OF_RUN...]]]
set -euo pipefail
program=$(realpath "$(command -v "${1:-schedlab}")")
output_directory=${2:-paper}
source_directory=$(realpath "$(dirname "$0")")
config=$source_directory.json
schedlab() { "$program" "$@"; }

mkdir -p "$output_directory"
cd "$output_directory"
schedlab run "$config" --out results "${@:3}"
schedlab run "$config" --out example --traces --seed 1 \
  --workload layered:tasks=12,ccr=1,processors=3,heterogeneity=1

slr=(--metric schedule_length_ratio)
schedlab plot curve results "${slr[@]}" --x tasks --no-intervals -o slr_by_tasks.tex
schedlab plot curve results "${slr[@]}" --x ccr --no-intervals -o slr_by_ccr.tex
schedlab plot curve results --x ccr --relative --baseline HEFT -o speedup_by_ccr.tex
schedlab plot heatmap results --x ccr --y tasks --relative --baseline HEFT \
  --where policy=PEFT --where policy=HEFT --height 3.8cm -o heat_map.tex
schedlab plot comparison results --baseline HEFT -o comparison.tex
schedlab plot profile results -o profile.tex
schedlab plot gantt example --where policy=HEFT --where policy=CPOP --where policy=PEFT --workers-only -o gantt.tex
schedlab compare results "${slr[@]}" --pivot ccr -o slr_table.tex
schedlab compare results --metric efficiency --pivot processors -o efficiency_table.tex
schedlab compare results --pairwise -o pairwise_table.tex
schedlab compare results --losses PEFT --baseline HEFT --limit 5 -o losses_table.tex

cp "$source_directory/evaluation.tex" .
if ! command -v pdflatex >/dev/null; then
  echo "pdflatex is not installed, so $output_directory/evaluation.tex was not typeset" >&2
  exit
fi
for _ in 1 2; do # The second pass resolves the references.
  pdflatex -halt-on-error -interaction=batchmode evaluation.tex
done
echo "wrote $output_directory/evaluation.pdf"

#!/usr/bin/env bash
# Train the default segmenter: recipes/segmenter.sh DATA WORK
# DATA holds cadis/ and cataract1k/frames/. The model ends up in WORK/model. Running it again resumes.
set -euo pipefail
data=$1 work=$2
stage() { out=$work/$1; shift; [ -f "$out/manifest.json" ] || catsg train segmenter -o "$out" "$@"; }

[ -d "$work/simulated" ] || catsg simulate -o "$work/simulated" -n 70 --duration 4 --seed 1
stage first "$data/cadis" "$work/simulated" --steps 2400

# The model labels the earlier half of the second hospital's frames. The later half is kept for scoring.
frames=("$data"/cataract1k/frames/*)
mkdir -p "$work/cataract1k-earlier"
cp "${frames[@]:0:${#frames[@]}/2}" "$work/cataract1k-earlier"
catsg data prepare "$work/cataract1k-earlier" -o "$work/model-labelled" --model "$work/first"
stage model "$data/cadis" "$work/simulated" "$work/model-labelled" --from "$work/first" \
  --steps 2500 --rate 1.6e-3 --seed 1

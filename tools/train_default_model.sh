#!/usr/bin/env bash
# Train sampfx-tiny from nothing, sampfx-fast from it, and attentionmask-r34 with that as teacher.
# Run it again to go on after an interruption.
set -euo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python}"
work="${SAMPFX_WORK_DIRS:-work_dirs}"
annotations="${SAMPFX_COCO_ROOT:-data/coco}/annotations/train.json"
first=sampfx-tiny_scout_coco-subset

# unless FILE TOOL ARGUMENTS...
unless() {
    [ -f "$work/$1" ] || "$python" "tools/$2" "${@:3}"
}

# train CONFIG LAST_STEP
train() {
    local resume=()
    # With nothing to resume, --resume is an error for a config with load_from.
    [ -f "$work/$1/last_checkpoint" ] && resume=(--resume)
    unless "$1/iter_$2.pth" train.py configs/*/"$1.py" --work-dir "$work/$1" \
        ${resume[@]+"${resume[@]}"}
}

# ship CONFIG LAST_STEP
ship() {
    train "$1" "$2"
    "$python" tools/export_weights.py "$work/$1/iter_$2.pth" "$work/$1.safetensors" \
        --float16 --config configs/*/"$1.py"
}

unless grid_labels/outlines.json teacher/find_objects.py configs/sampfx/$first.py "$work/grid_labels"
unless first_labels.json teacher/grade_objects.py "$annotations" "$work/first_labels.json" \
    "$work/grid_labels/objects.json"
train $first 2400
unless box_labels/objects.json teacher/outline_boxes.py "$work/$first/iter_2400.pth" \
    configs/sampfx/$first.py "$work/box_labels"
unless model_labels.json teacher/grade_objects.py "$annotations" "$work/model_labels.json" \
    "$work"/{grid,box}_labels/objects.json
train sampfx-tiny_coarse_coco-subset 11000
train sampfx-tiny_large-objects_coco-subset 3000
ship sampfx-tiny 1200
ship sampfx-fast 6000
"$python" -m sampfx propose --model "$work/sampfx-fast.safetensors" --top 80 --no-pictures \
    --annotations "$annotations" -o "$work/fast_labels"
unless fast_labels.json teacher/grade_objects.py "$annotations" "$work/fast_labels.json" \
    "$work/fast_labels/proposals.json" --scores 0.1 0.35
train attentionmask-r34_coarse_coco-subset 10000
ship attentionmask-r34 400

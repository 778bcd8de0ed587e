#!/usr/bin/env bash
# Label the training photographs, and train the shipped models from nothing. Run it again to go on
# after an interruption. The weights are written into the work folder.
set -euo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python}"
work="${SAMPFX_WORK_DIRS:-work_dirs}"
annotations="${SAMPFX_COCO_ROOT:-data/coco}/annotations/train.json"
unlabelled="${SAMPFX_PHOTOGRAPHS:-data/photographs}"
coarse=sampfx-tiny_coarse_coco-subset
whole=sampfx-tiny_whole-image_coco-subset

# unless FILE TOOL ARGUMENTS...
unless() {
    [ -f "$work/$1" ] || "$python" "tools/$2" "${@:3}"
}

# train CONFIG LAST_STEP OPTIONS...
train() {
    local resume=()
    # With nothing to resume, --resume is an error for a config with load_from.
    [ -f "$work/$1/last_checkpoint" ] && resume=(--resume)
    unless "$1/iter_$2.pth" train.py configs/*/"$1.py" --work-dir "$work/$1" \
        ${resume[@]+"${resume[@]}"} "${@:3}"
}

# ship CONFIG LAST_STEP OPTIONS...
ship() {
    train "$@"
    "$python" tools/export_weights.py "$work/$1/iter_$2.pth" "$work/$1.safetensors" \
        --float16 --config configs/*/"$1.py"
}

labels="$work/labels"
mkdir -p "$labels"
unless labels/photographs.json teacher/list_photographs.py "$annotations" "$unlabelled" \
    "$labels/photographs.json"
unless labels/detections.json teacher/detect_objects.py "$labels/photographs.json" \
    "$labels/detections.json"
unless labels/teacher/detected.json teacher/find_objects.py "$labels/detections.json" \
    configs/sampfx/$coarse.py "$labels/teacher"
unless labels/model_labels.json teacher/grade_objects.py "$labels/teacher" \
    configs/sampfx/$coarse.py "$labels/model_labels.json"
unless labels/scenes/scenes.json teacher/draw_scenes.py "$annotations" "$labels/scenes"

# sampfx-fast starts from a checkpoint on the way.
train $coarse 19500 --cfg-options default_hooks.checkpoint.max_keep_ckpts=-1
train $whole 20000
start=model.whole_head.init_cfg
with_whole_head=(--cfg-options $start.type=Pretrained $start.prefix=whole_head.
    "$start.checkpoint=$work/$whole/iter_20000.pth")
ship sampfx-tiny 1200 "${with_whole_head[@]}"
ship sampfx-fast 6000 "${with_whole_head[@]}"

train attentionmask-r34_coarse_coco-subset 10000
ship attentionmask-r34 400

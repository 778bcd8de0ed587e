#!/usr/bin/env bash
# Label the training photographs, and train the shipped models from nothing, on a GPU if there is
# one. Run it again to go on after an interruption. The weights are written into the work folder.
#
# Arguments choose among the steps. Those on one line can run at the same time:
#   labels
#   sampfx-tiny  attentionmask-r34  deepfh-tiny
#   sampfx-fast  sampfx-refiner
#   likeness
set -euo pipefail
cd "$(dirname "$0")/.."
python="${PYTHON:-python}"
work="${SAMPFX_WORK_DIRS:-work_dirs}"
annotations="${SAMPFX_COCO_ROOT:-data/coco}/annotations/train.json"
unlabelled="${SAMPFX_PHOTOGRAPHS:-data/photographs}"
processes="${SAMPFX_PROCESSES:-1}"
labels="$work/labels"

# unless FILE TOOL ARGUMENTS...
unless() {
    [ -f "$1" ] || "$python" "tools/$2" "${@:3}"
}

# [sharing=PROCESSES] train CONFIG MODEL OPTIONS...
train() {
    local config=(configs/*/"$1.py") folder="$work/$1" weights="$work/$2.safetensors" resume=()
    local start=("$python" tools/train.py "$config")
    [ "${sharing:-1}" = 1 ] || start=(tools/dist_train.sh "$config" "$sharing")
    [ -f "$weights" ] && return
    # With nothing to resume, --resume is an error for a config with load_from.
    [ -f "$folder/last_checkpoint" ] && resume=(--resume)
    "${start[@]}" --work-dir "$folder" ${resume[@]+"${resume[@]}"} "${@:3}"
    # Without the variables, the stored config names no folder of this machine.
    env -u SAMPFX_WORK_DIRS -u SAMPFX_FEATURE_CACHE -u SAMPFX_COCO_ROOT -u SAMPFX_BSDS_ROOT \
        "$python" tools/export_weights.py "$(cat "$folder/last_checkpoint")" "$weights" \
        --float16 --config "$config"
}

[ $# -gt 0 ] ||
    set -- labels sampfx-tiny sampfx-fast attentionmask-r34 deepfh-tiny sampfx-refiner likeness
for step; do
    case "$step" in
    labels)
        mkdir -p "$labels"
        unless "$labels/photographs.json" teacher/list_photographs.py "$annotations" \
            "$unlabelled" "$labels/photographs.json"
        unless "$labels/detections.json" teacher/detect_objects.py "$labels/photographs.json" \
            "$labels/detections.json"
        unless "$labels/model_labels.json" teacher/label_photographs.py \
            configs/sampfx/sampfx-tiny.py "$labels/detections.json" "$labels" \
            --processes "$processes" --effort "${SAMPFX_TEACHER_EFFORT:-thorough}"
        unless "$labels/scenes/scenes.json" teacher/draw_scenes.py "$annotations" \
            "$labels/scenes" --processes "$processes"
        ;;
    sampfx-tiny) sharing="$processes" train sampfx-tiny_long sampfx-tiny ;;
    sampfx-fast) train sampfx-fast_from-tiny sampfx-fast ;;
    attentionmask-r34)
        train attentionmask-r34_coarse_photographs attentionmask-r34_coarse
        train attentionmask-r34 attentionmask-r34
        ;;
    deepfh-tiny) train deepfh-tiny_7k_coco-subset-bsds deepfh-tiny ;;
    sampfx-refiner)
        train sampfx-refiner_coarse_coco-subset sampfx-refiner_coarse \
            --cfg-options "load_from=$work/sampfx-tiny.safetensors"
        train sampfx-refiner sampfx-refiner
        ;;
    likeness)
        unless "$work/likeness.json" fit_likeness.py "$annotations" --out "$work/likeness.json" \
            --models "$work"/sampfx-{tiny,fast}.safetensors
        ;;
    *) echo "error: there is no step $step" >&2 && exit 2 ;;
    esac
done

"""An adapted model, from the shipped weights, as an int8 file."""

import sampfx
from sampfx.cli import main
from sampfx.structures.masks import CompactMasks


def test_the_file_finds_the_wanted_objects_with_their_classes(write_scenes, unseen, tmp_path):
    model, file = str(tmp_path / "mine.safetensors"), str(tmp_path / "mine.onnx")
    annotations = str(write_scenes(tmp_path, [0, 1]))
    assert main(["adapt", annotations, "--model", "sampfx-fast", "--steps", "0", "-o", model]) == 0

    assert main(["deploy", "--model", model, "-o", file]) == 0

    image, discs = unseen
    found = sampfx.Proposer(file)(image).objects()
    ious = CompactMasks.from_dense([mask for _, mask in discs]).iou(found.compact)
    assert len(found) == len(discs) and ious.max(1).min() > 0.8
    ids = [record["category_id"] for record in found[ious.argmax(1)].to_coco()]
    assert ids == [category for category, _ in discs]
    boxed = sampfx.Proposer(file)(image, boxes=found.boxes)
    assert boxed.compact.iou(found.compact).diagonal().min() > 0.8

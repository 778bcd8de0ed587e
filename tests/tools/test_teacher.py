import runpy

import numpy as np
import pytest
import torch

from sampfx.structures.masks import CompactMasks


@pytest.fixture
def tool(repo_root):
    return lambda name: runpy.run_path(repo_root / f"tools/teacher/{name}.py")


def filled(*boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.array(boxes), 200, 200)


def test_wholes_rank_above_their_parts_and_both_above_the_background(tool):
    grade, labelled = tool("grade_objects")["grade"], filled((20, 60, 100, 140))
    finds = {
        "whole": (120, 60, 180, 120),
        "its part": (120, 60, 150, 90),
        "part of a labelled object": (20, 60, 60, 100),
        "speck on that": (70, 120, 76, 126),
        "sky": (0, 0, 200, 40),
        "bird in the sky": (50, 10, 80, 30),
    }

    sure, unsure, doubtful = (
        grade(filled(*finds.values()), np.full(6, score), labelled) for score in (1, 0.8, 0.3)
    )

    whole, *parts, speck, sky, bird = sure
    assert whole == speck == bird == 1 > parts[0] == parts[1] > sky > 0
    assert ((unsure > 0) & (unsure < sure)).all() and not doubtful.any()


@pytest.mark.parametrize("prompts", [[[500.0, 480], [600, 555]], [[450.0, 470, 560, 590]]])
@torch.no_grad()
def test_the_decoder_gives_the_masks_of_transformers(tool, tmp_path, monkeypatch, prompts):
    transformers = pytest.importorskip("transformers", minversion="4.56")
    from safetensors.torch import save_file
    from transformers.models.sam2 import modeling_sam2 as sam2

    torch.manual_seed(0)
    config = transformers.Sam2Config()
    parts = {
        "mask_decoder": sam2.Sam2MaskDecoder(config.mask_decoder_config),
        "prompt_encoder": sam2.Sam2PromptEncoder(config.prompt_encoder_config),
    }
    theirs, memory = torch.nn.ModuleDict(parts).eval(), torch.randn(1, 1, 256)
    theirs.prompt_encoder.shared_embedding.positional_embedding.normal_()
    (tmp_path / "a/b").mkdir(parents=True)
    save_file(
        {**theirs.state_dict(), "no_memory_embedding": memory}, tmp_path / "a/b/model.safetensors"
    )
    monkeypatch.setenv("SAMPFX_HUB_DIR", str(tmp_path))
    monkeypatch.setattr("sampfx.models.precision.fast_dtype", lambda _: torch.float32)
    # The features are those of 12 x 8 tokens in the middle of SAM's canvas.
    maps = [torch.randn(1, channels, 8 * k, 12 * k) for channels, k in ((32, 4), (64, 2), (256, 1))]
    prompts, corner = torch.tensor(prompts), 16 * torch.tensor([26, 28])
    points = prompts.unflatten(1, (-1, 2))

    decoder = tool("decoder")["Decoder"]("a/b", "main", torch.device("cpu"))
    _, logits, ious = decoder(maps, (points - corner).flatten(1), 64)

    # transformers takes the positions of pixels, and adds the half itself.
    if points.shape[1] == 1:
        given = points[None] - 0.5, torch.ones(1, len(points), 1).int(), None
    else:
        given = None, None, prompts[None] - 0.5
    sparse, dense = theirs.prompt_encoder(*given, None)
    cells = torch.stack(
        torch.meshgrid(torch.arange(26, 38), torch.arange(28, 36), indexing="xy"), -1
    )
    places = theirs.prompt_encoder.shared_embedding((cells[None] + 0.5) / 64).permute(0, 3, 1, 2)
    theirs.mask_decoder.dynamic_multimask_via_stability = False
    inputs = maps[2] + memory.view(1, -1, 1, 1), places, sparse, dense[..., :8, :12]
    outputs = [theirs.mask_decoder(*inputs, many, maps[:2])[:2] for many in (False, True)]
    expected = [torch.cat(pair, 2)[0] for pair in zip(*outputs, strict=True)]
    torch.testing.assert_close([logits, ious], expected, atol=1e-4, rtol=1e-3)

from dataclasses import replace

import numpy as np
import pytest
import torch

from sampfx.inference.prompts.queries import Query
from sampfx.models.backbones.sam2 import SAM2Encoder
from sampfx.models.backbones.sam2_decoder import Decoder


@pytest.mark.parametrize("corrects", [False, True])
@pytest.mark.parametrize("kinds", [[1], [2, 3], [1, 0], [2, 3, 0]])
@torch.no_grad()
def test_the_decoder_gives_the_masks_of_transformers(tmp_path, monkeypatch, kinds, corrects):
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
    monkeypatch.setattr("sampfx.models.backbones.sam2_decoder.fast_dtype", lambda _: torch.float32)
    # The features are those of 12 x 8 tokens in the middle of SAM's canvas.
    maps = [torch.randn(1, channels, 8 * k, 12 * k) for channels, k in ((32, 4), (64, 2), (256, 1))]
    points = torch.rand(2, len(kinds), 2) * torch.tensor([192, 128])
    query, earlier = Query.of(points.numpy(), np.array(kinds), (8, 12), 64), None
    if corrects:
        earlier = 5 * torch.randn(2, 1, 32, 48)
        query = replace(query, earlier=earlier[:, 0].numpy())

    logits, ious = Decoder("a/b", "main", torch.device("cpu"))(maps, query)

    # transformers takes the positions of pixels, and adds the half itself.
    given = points + 16 * torch.tensor([26, 28]) - 0.5
    sparse = theirs.prompt_encoder._embed_points(given[None], torch.tensor([[kinds] * 2]), pad=True)
    dense = theirs.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1).expand(2, -1, 8, 12)
    dense = theirs.prompt_encoder.mask_embed(earlier) if corrects else dense
    cells = torch.stack(
        torch.meshgrid(torch.arange(26, 38), torch.arange(28, 36), indexing="xy"), -1
    )
    places = theirs.prompt_encoder.shared_embedding((cells[None] + 0.5) / 64).permute(0, 3, 1, 2)
    theirs.mask_decoder.dynamic_multimask_via_stability = False
    image, finer = (maps[2] + memory.view(1, -1, 1, 1)).expand(2, -1, -1, -1), maps[:2]
    inputs = image, places.expand(2, -1, -1, -1), sparse.transpose(0, 1), dense
    finer = [item.expand(2, -1, -1, -1) for item in finer]
    outputs = [theirs.mask_decoder(*inputs, many, finer)[:2] for many in (False, True)]
    expected = [torch.cat(pair, 2)[:, 0] for pair in zip(*outputs, strict=True)]
    torch.testing.assert_close([logits, ious], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("own", [{"blocks": 6}, {"init_cfg": {"type": "Pretrained"}}])
def test_an_encoder_whose_maps_are_not_sams_offers_no_decoder(tmp_path, own):
    with torch.device("meta"):
        encoder = SAM2Encoder("a/b", "main", str(tmp_path), **own)
    assert encoder.decoder(torch.device("cpu")) is None

import timm
import torch

from sampfx.models.backbones import hiera_block, sam2


def test_strips_give_the_maps_of_the_whole_image(monkeypatch):
    torch.manual_seed(0)
    encoder, images = sam2.SAM2Encoder("", "").requires_grad_(False), torch.randn(1, 3, 128, 32)
    in_strips = encoder(images)
    monkeypatch.setattr(sam2, "STRIP_ROWS", 1000)

    assert [item.shape[1:3] for item in in_strips] == [(32, 32), (64, 16), (256, 8), (256, 4)]
    torch.testing.assert_close(in_strips, encoder(images), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_maps_are_those_of_timms_forward_pass():
    torch.manual_seed(0)
    theirs, ours = timm.create_model("sam2_hiera_tiny").eval(), sam2.SAM2Encoder("", "")
    for embedding in (theirs.pos_embed, theirs.pos_embed_window):
        embedding.normal_()
    assert not ours.trunk.load_state_dict(theirs.state_dict(), strict=False).missing_keys
    # Neither side is a multiple of the later stages' windows.
    images = torch.randn(2, 3, 160, 96)

    stages = theirs.forward_intermediates(
        images, output_fmt="NHWC", intermediates_only=True, coarse=True
    )

    expected = [f(x).permute(0, 3, 1, 2) for f, x in zip(ours.laterals, stages, strict=True)]
    expected[2] = expected[2] + expected[3].repeat_interleave(2, 2).repeat_interleave(2, 3)
    torch.testing.assert_close(list(ours(images)), expected, atol=1e-3, rtol=1e-3)


def test_attention_in_blocks_is_torchs():
    query, key, value = torch.randn(3, 2, 2, 11, 4)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    torch.testing.assert_close(hiera_block._mix(query, key, value, block=4), expected)

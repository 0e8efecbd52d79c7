"""Finding the attention heads that follow the speech, for a checkpoint that names none."""

from collections.abc import Iterable

import torch
from torch import Tensor

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.cached_decoder import CachedDecoder
from espnet2_reina.models.passes import Example

N_HEADS = 6
# The attention counts as on a frame if it is this near.
BLUR_FRAMES = 15


@torch.inference_mode()
def pick_alignment_heads(base: BaseModel, examples: Iterable[Example]) -> list[list[int]]:
    """The [layer, head] pairs that align the labels best. The decoder watches them from then on."""
    decoder = base.decoder
    assert isinstance(decoder, CachedDecoder)
    # The lower layers' heads move along with the token's position, whatever it means.
    pairs = [pair for pair in decoder.every_head() if pair[0] >= len(decoder.layers) // 2]
    decoder.watch_heads(pairs)  # which also takes the decoder out of its graph
    seen: list[Tensor] = []
    upper = decoder.layers[len(decoder.layers) // 2 :]
    hooks = [layer.register_forward_hook(lambda _, __, output: seen.append(output[1])) for layer in upper]
    merit = torch.zeros(len(pairs))
    for example in examples:
        (forced,) = base.force([example.waveform], [example.prompt], [example.label])
        n_tokens, n_frames = forced.attention.shape
        merit += _alignment(torch.cat(seen, 1)[0, :, -n_tokens:, :n_frames].float().cpu())
        seen.clear()
    for hook in hooks:
        hook.remove()
    best = sorted(pairs[index] for index in merit.argsort(descending=True)[:N_HEADS])
    decoder.watch_heads(best)
    return best


def _alignment(attention: Tensor) -> Tensor:
    """From [heads, N, frames]: the attention that a path forward in time gathers, beyond that of standing still."""
    near = torch.nn.functional.avg_pool1d(attention, BLUR_FRAMES, 1, BLUR_FRAMES // 2)
    gathered = torch.zeros_like(near[:, 0])
    for row in near.unbind(1):
        gathered = gathered.cummax(-1).values + row
    return gathered.amax(-1) - near.sum(1).amax(-1)

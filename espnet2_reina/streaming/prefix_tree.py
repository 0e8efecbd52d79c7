"""The decoder's work in one round. Beams and operating points that share a prefix share its computation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from espnet2_reina.models import cues
from espnet2_reina.models.base_model import BaseModel, Evidence
from espnet2_reina.models.interfaces import Encoding
from espnet2_reina.streaming.search import Tokens

type Node = tuple[int, Tokens]  # a row, and a prefix


class PrefixTree:
    """A tree of token prefixes for each row of an encoding. A prefix takes one slot of the decoder's cache."""

    def __init__(self, model: BaseModel, encoding: Encoding) -> None:
        self._model = model
        self._cache = model.decoder.start(encoding)
        self._audio_frames = encoding.audio_frames
        self._rows = list(range(len(encoding.audio_frames)))  # the rows still in the cache
        self._paths: list[dict[Tokens, list[int]]] = [{(): []} for _ in self._rows]  # the slots of each prefix
        self._states = encoding.states.new_zeros(len(self._rows), 0, model.decoder.width)
        self._attention = encoding.states.new_zeros(len(self._rows), 0, encoding.states.shape[1])
        self._confidence: dict[Node, Tensor] = {}

    def grow(self, wanted: Mapping[int, Collection[Tokens]]) -> None:
        """Run each row's missing prefixes through the decoder, all at once. A row left out is finished."""
        if len(wanted) <= len(self._rows) // 2:  # dropping rows copies the cache, so it waits until it pays
            self._keep_rows(wanted)
        fed = self._states.shape[1]
        new = [self._add_paths(row, wanted.get(row, ()), fed) for row in self._rows]
        width = max(map(len, new))
        if not width:
            return

        tokens, positions = np.zeros((2, len(new), width), np.int64)
        # Filler slots see only themselves, and nothing sees them.
        visible = np.tile(np.eye(width, fed + width, fed, dtype=bool), (len(new), 1, 1))
        for place, (row, prefixes) in enumerate(zip(self._rows, new, strict=True)):
            for column, prefix in enumerate(prefixes):
                tokens[place, column], positions[place, column] = prefix[-1], len(prefix) - 1
                visible[place, column, self._paths[row][prefix]] = True
        inputs = (torch.from_numpy(array).to(self._states.device) for array in (tokens, positions, visible))
        states, attention = self._model.decoder(*inputs, self._cache)
        self._states = torch.cat([self._states, states], 1)
        self._attention = torch.cat([self._attention, attention], 1)

    def state(self, row: int, prefix: Tokens) -> Tensor:
        """The state [D] that predicts the token after a prefix."""
        return self._states[self._rows.index(row), self._paths[row][prefix][-1]]

    def log_probs(self, nodes: Sequence[Node], cued: Collection[Node] = ()) -> Tensor:
        """[nodes, vocabulary], of the next token. The same pass finds the `cued` nodes' confidence."""
        due = [node for node in dict.fromkeys(cued) if node not in self._confidence]
        asked = [*nodes, *(node for node in due if node not in nodes)]
        log_probs = self._model.writable_log_probs(torch.stack([self.state(*node) for node in asked]))
        if due:
            self._confidence.update(zip(asked, self._model.confidence(log_probs), strict=True))
        return log_probs[: len(nodes)]

    def evidence(self, row: int, prefix: Tokens, shortest: int, cued: bool = False) -> Evidence:
        """A row for each start of the prefix, from the one of `shortest` tokens on. Cues must have been asked for."""
        place = self._rows.index(row)
        slots = torch.tensor(self._paths[row][prefix][shortest - 1 :], device=self._states.device)
        attention = self._attention[place, slots, : self._audio_frames[row]].float()
        heads = None if self._cache.heads is None else self._cache.heads[place, slots].float()
        found = Evidence(
            self._states[place, slots].float(), attention, slots.new_tensor(prefix[shortest:]), heads=heads
        )
        if not cued:
            return found
        confidence = [self._confidence[row, prefix[:length]] for length in range(shortest, len(prefix) + 1)]
        return replace(found, confidence=torch.stack(confidence), focus=cues.focus(attention))

    def _add_paths(self, row: int, prefixes: Collection[Tokens], first_slot: int) -> list[Tokens]:
        paths = self._paths[row]
        new: list[Tokens] = []
        for prefix in prefixes:
            known = len(prefix)
            while prefix[:known] not in paths:
                known -= 1
            for length in range(known + 1, len(prefix) + 1):
                paths[prefix[:length]] = [*paths[prefix[: length - 1]], first_slot + len(new)]
                new.append(prefix[:length])
        return new

    def _keep_rows(self, rows: Collection[int]) -> None:
        places = [place for place, row in enumerate(self._rows) if row in rows]
        self._cache.keep_rows(places)
        self._states, self._attention = self._states[places], self._attention[places]
        self._rows = [self._rows[place] for place in places]

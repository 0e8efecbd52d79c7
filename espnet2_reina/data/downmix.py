"""Mixing channels into one, without losing speech that a miswired channel has with its sign turned."""

import numpy as np
from numpy.typing import NDArray

STEP_SECONDS = 0.03
KEPT_EACH_STEP = 0.7  # of what earlier steps showed
# The sum's energy over that of the channels: 1 if they are unrelated, and 0 if they cancel.
CANCELS_BELOW = 0.2


class Downmix:
    """The channels' mean. Once they cancel, those that oppose the loudest are turned over.

    The signs follow from whole steps that have passed, so the result does not depend on how the audio is split.
    """

    def __init__(self, rate: int) -> None:
        self._step = max(1, round(STEP_SECONDS * rate))
        self._start(1)

    def __call__(self, block: NDArray[np.float32]) -> NDArray[np.float32]:
        """[frames, channels] to [frames]."""
        if block.shape[1] == 1 or not len(block):
            return block[:, 0]
        if block.shape[1] != len(self._signs):
            self._start(block.shape[1])
        mixed: list[NDArray[np.float32]] = []
        while len(block):
            room = self._step - self._n_held
            part, block = block[:room].T, block[room:]
            held = self._held[:, self._n_held : self._n_held + part.shape[1]]
            held[:] = part
            mixed.append((held * self._signs[:, None]).sum(axis=0))
            self._n_held += part.shape[1]
            if self._n_held == self._step:
                self._choose_signs()
        return np.concatenate(mixed) / np.float32(len(self._signs))

    def _start(self, n_channels: int) -> None:
        self._signs = np.ones(n_channels, np.float32)
        self._covariance = np.zeros((n_channels, n_channels))
        self._held, self._n_held = np.zeros((n_channels, self._step), np.float32), 0

    def _choose_signs(self) -> None:
        centred, self._n_held = self._held - self._held.mean(axis=1, keepdims=True), 0
        self._covariance = covariance = KEPT_EACH_STEP * self._covariance + centred @ centred.T
        if self._signs @ covariance @ self._signs < CANCELS_BELOW * covariance.trace():
            loudest = covariance.diagonal().argmax()
            self._signs = np.where(covariance[loudest] < 0, -self._signs[loudest], self._signs[loudest])

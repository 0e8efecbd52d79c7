"""The ESPnet task that trains a base model and its policy."""

from contextlib import redirect_stderr
from io import StringIO

# On import this reports that Flash Attention is missing, which looks like an error. No model here uses it.
with redirect_stderr(StringIO()):
    import espnet2.legacy.nets.pytorch_backend.transformer.attention  # noqa: F401

"""The ESPnet task that trains a policy."""

from contextlib import redirect_stdout

# On import, ESPnet prints a remark on Flash Attention, which would end up in the YAML of --print_config.
with redirect_stdout(None):
    import espnet2.legacy.nets.pytorch_backend.transformer.attention  # noqa: F401

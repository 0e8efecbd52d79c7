"""Manifests, Kaldi directories, audio, tokenizers, mixing and truncation."""

"""Latency, quality, NoSE and reports. Nothing here imports torch."""

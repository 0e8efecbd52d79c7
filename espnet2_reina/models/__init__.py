"""Encoders, decoders, policy networks and losses."""

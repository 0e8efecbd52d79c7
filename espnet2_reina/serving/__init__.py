"""Adapters that let other tools drive the streaming engine."""

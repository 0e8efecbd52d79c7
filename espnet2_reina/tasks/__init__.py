"""The ESPnet task that trains a policy."""

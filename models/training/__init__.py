"""Trains toolscout's encoder and fits its second stage. See ../README.md."""

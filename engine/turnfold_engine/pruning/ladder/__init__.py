"""Pruning by rule."""

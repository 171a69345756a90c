"""Reads native messages into a `History` of parts, turns and token counts. Each message is read only once."""

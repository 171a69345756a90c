"""Fits the tables of the token estimate to o200k_base."""

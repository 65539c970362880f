"""Scores for masks, relations, steps and technique."""

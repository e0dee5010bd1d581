"""Stands in for the one part of ShinkaEvolve that most evaluators import."""

"""Runs the evaluator of an OpenEvolve or ShinkaEvolve task as Arbor's benchmark. Written here by `arbor import`.

Each run starts a fresh Python, so what is seldom needed is imported where it is used.
"""

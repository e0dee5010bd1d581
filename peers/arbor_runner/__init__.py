"""Runs the evaluator of an OpenEvolve or ShinkaEvolve task as Arbor's benchmark. Written here by `arbor import`."""

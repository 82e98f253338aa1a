"""Inference backends: one for each kind of model, behind one protocol."""

"""Masks: their shapes, where they are placed, and how responses become maps. NumPy only."""

"""Warnings, from no true label, that the corrected labels may be poor or worse than the black box's."""

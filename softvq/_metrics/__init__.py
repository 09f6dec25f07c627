"""The maths of each distance: its centroid rule, and how scores become distances."""

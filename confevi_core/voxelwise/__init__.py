"""Arithmetic with a value for each voxel, written once for every device."""

"""Seeded simulations of Hα and r frames, with planetary nebulae and the things that mimic them."""

from astro_nebula.detection.simulate.field import Field, nebula_stamp, simulate_field

__all__ = ["Field", "nebula_stamp", "simulate_field"]

"""Figures, drawn from plain arrays, tables and regions."""

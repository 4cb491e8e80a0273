"""An example of a plugin for astro_nebula."""

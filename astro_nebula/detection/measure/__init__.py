"""From the candidates of any backend to shapes, fluxes and flags."""

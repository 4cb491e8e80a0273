"""The network that reads errors, limits and gaps, behind the ``amortized`` backend."""

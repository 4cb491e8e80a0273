"""The small networks of Belfiore et al. (2025), behind the ``nn`` and ``dann`` backends."""

"""The built-in detectors. They register through entry points, as any plugin does."""

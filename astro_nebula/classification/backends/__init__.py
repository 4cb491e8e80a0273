"""The built-in classifiers. They register through entry points, as any plugin does."""

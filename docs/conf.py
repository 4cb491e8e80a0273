"""Sphinx settings."""

from astro_nebula import __version__

project = "astro_nebula"
author = "The astro_nebula developers"
copyright = f"2027, {author}"
release = __version__

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_click",
]
exclude_patterns = ["_build"]
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
html_theme = "furo"
html_title = project

"""Sphinx's settings for the manual's site. Build it with `sphinx-build -c docs . build/site`."""

project = "pycausalmargin"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/SOURCES.md", "docs/**", "vignettes/*.md"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
suppress_warnings = ["myst.header"]  # the vignettes show output that has headings of its own

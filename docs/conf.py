"""Sphinx settings. The build needs no network."""

from importlib.metadata import version as installed_version

project = "hetnet_omics"
author = "The hetnet_omics developers"
release = installed_version("hetnet-omics")

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
templates_path = ["_templates"]

myst_heading_anchors = 3
nb_execution_mode = "off"  # `make refresh-tutorials` stores the outputs.

autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"
# "Returns" is prose that lists the slots written, and not a type.
napoleon_custom_sections = ["Returns"]
napoleon_use_ivar = True
napoleon_use_param = False
python_maximum_signature_line_length = 100
toc_object_entries = False

html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css", "notebooks.css"]

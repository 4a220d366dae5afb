"""Sphinx settings."""

from agriweed import __version__

project = "agriweed"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    "exclude-members": "get_metadata_routing, set_fit_request, set_score_request",
}
numpydoc_show_class_members = False
templates_path = ["_templates"]
html_theme = "furo"
html_show_copyright = False


def setup(app):
    """Show links into scikit-learn's own guide, from the methods that we inherit, as plain text."""
    app.connect(
        "missing-reference",
        lambda app, env, node, text: text if node["reftype"] in ("ref", "term") else None,
    )

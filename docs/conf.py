"""How Sphinx builds the manual: `sphinx-build -W docs build/manual`."""

import re
from importlib.metadata import version as installed_version

from docutils import nodes
from latex2mathml.converter import convert

project = "cdcompare"
release = installed_version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# Typographic quotes and dashes would spoil the options and strings that the text quotes.
smartquotes = False

default_role = "literal"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False
html_math_renderer = "mathml"


def _mathml(node, display):
    # The converter leaves no space after a function's name, so "log y" would read "logy".
    spaced = r'<mo lspace="0.1em" rspace="0.17em">\1</mo>'
    return re.sub("<mi>(log|exp)</mi>", spaced, convert(node.astext(), display=display))


def _inline(translator, node):
    translator.body.append(_mathml(node, "inline"))
    raise nodes.SkipNode


def _displayed(translator, node):
    formula = _mathml(node, "block")
    translator.body.append(f'<div style="overflow-x: auto; padding: 0.5em 0">{formula}</div>')
    raise nodes.SkipNode


def setup(app):
    # Browsers typeset MathML themselves, so the pages need neither a script nor a network.
    app.add_html_math_renderer("mathml", (_inline, None), (_displayed, None))

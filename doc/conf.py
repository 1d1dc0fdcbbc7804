"""Sphinx's settings. The table of measures is written from the registry."""

from pathlib import Path

import skdiversity
from skdiversity.metrics import list_measures

project = "skdiversity"
author = "The skdiversity developers"
copyright = "2026, the skdiversity developers"
release = skdiversity.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "matplotlib.sphinxext.plot_directive",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "examples"]
html_theme = "furo"
html_title = "skdiversity"
# A printed report is 100 characters wide.
html_theme_options = {"light_css_variables": {"code-font-size": "11.5px"}}
default_role = "literal"
templates_path = ["templates"]
autodoc_typehints = "none"
numpydoc_show_class_members = False
plot_include_source = True
plot_formats = [("png", 110)]
plot_html_show_source_link = plot_html_show_formats = False
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "abort_on_example_error": True,
}


def measures_table() -> str:
    rows = [("measure", "input", "diverse is", "matrix", "parameters", "source")]
    rows += [
        (
            f"``{m.name}``",
            m.input.replace("_", " "),
            "greater" if m.greater_is_diverse else "less",
            "yes" if m.pairwise else "no",
            ", ".join(m.parameters),
            m.reference,
        )
        for m in list_measures()
    ]
    lines = ["   * - " + "\n     - ".join(row) for row in rows]
    return ".. list-table::\n   :header-rows: 1\n\n" + "\n".join(lines) + "\n"


generated = Path(__file__).with_name("generated")
generated.mkdir(exist_ok=True)
(generated / "measures.inc").write_text(measures_table(), encoding="utf-8")


def setup(app):
    def as_text(app, env, node, text):
        """The regressors inherit a docstring that links into scikit-learn's manual."""
        return text if node["reftarget"] == "r2_score" else None

    app.connect("missing-reference", as_text)

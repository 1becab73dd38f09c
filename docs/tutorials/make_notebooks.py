"""Write each tutorial as a notebook with its output, and save the figures that its page shows.

Run it after changing a tutorial: `python docs/tutorials/make_notebooks.py [NAME ...]`.
"""

import base64
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

TUTORIALS = Path(__file__).parent
NOTEBOOKS = TUTORIALS.parents[1] / "notebooks"
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"^!\[.*\]\((.*)\)$", re.MULTILINE)


def cells_of(page: Path) -> list[nbformat.NotebookNode]:
    """The page's text and code in turn. Its figures are left out, since the code draws them."""
    text = FIGURE.sub("", page.read_text(encoding="utf-8")).replace("](../", "](../docs/")
    cells = []
    for index, source in enumerate(CODE.split(text)):
        new_cell = new_code_cell if index % 2 else new_markdown_cell
        if source.strip():
            cells.append(new_cell(source.strip(), id=f"cell-{index}"))
    return cells


def write_notebook_and_figures(page: Path) -> None:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = new_notebook(cells=cells_of(page), metadata={"kernelspec": kernel})
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute()
    nbformat.write(notebook, NOTEBOOKS / f"{page.stem}.ipynb")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    images = [out.data["image/png"] for out in outputs if "image/png" in out.get("data", {})]
    names = FIGURE.findall(page.read_text(encoding="utf-8"))
    for name, image in zip(names, images, strict=True):
        (TUTORIALS / name).write_bytes(base64.b64decode(image))


if __name__ == "__main__":
    for name in sys.argv[1:] or [page.stem for page in TUTORIALS.glob("*.md")]:
        write_notebook_and_figures(TUTORIALS / f"{name}.md")

"""The notebooks and the manual's Python examples run, and show what they say they show."""

import ast
import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if EXAMPLE.search(page.read_text("utf-8"))]

# matplotlib copies tensors with a keyword that torch has yet to accept.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Examples may write files, seed torch and change matplotlib's settings."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    with plt.rc_context(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
    plt.close("all")


def run_cell(source, name, variables):
    """The value of the cell's last line, if that is an expression."""
    cell = ast.parse(source)
    last = cell.body.pop().value if isinstance(cell.body[-1], ast.Expr) else None
    exec(compile(cell, name, "exec"), variables)
    return last and eval(compile(ast.Expression(last), name, "eval"), variables)


def run_notebook(name, figures):
    """Run every cell and lay out the figures that Jupyter would show. Returns the notebook's variables."""
    variables, shown = {}, []
    for number, cell in enumerate(nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4).cells):
        if cell.cell_type == "code" and isinstance(value := run_cell(cell.source, f"cell {number}", variables), Figure):
            shown.append(FigureCanvasAgg(value).figure)
    shown += map(plt.figure, plt.get_fignums())
    for figure in shown:
        figure.draw_without_rendering()
    assert len(shown) == figures
    return variables


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_clean_labelled_and_tested(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "synthetic" in notebook.cells[0].source
    assert f"test_{path.stem}" in globals()


def test_features_and_alignments():
    found = run_notebook("features_and_alignments", figures=5)
    assert [band.shape[1] for band in found["cepstra"]] == [3, 3, 3, 3]
    assert found["phones"] == ["silence", "S", "EH", "V", "AH", "N", "silence"]

    for envelope, predictor in zip(found["envelopes"], found["lp_front_end"].predictors, strict=True):
        power = found["power"][predictor.prediction.bins]
        assert abs(found["hz"][envelope.argmax()] - found["hz"][power.argmax()]) < 100

    paths = {name: best.path[0] for name, best in found["best"].items()}
    assert all(path.diff().ge(0).all() for path in paths.values())
    frames_apart = {name: path.ne(path[0]).any(0).sum() for name, path in paths.items()}
    assert frames_apart["every frame"] < frames_apart["never"]


def test_verification_in_noise():
    found = run_notebook("verification_in_noise", figures=3)
    assert max(found["claims"], key=found["claims"].get) == found["take"].speaker
    torch.testing.assert_close(found["weights"].sum(1), torch.ones(len(found["weights"])))
    assert found["weights"].argmin(1).eq(0).all()

    for rates in found["results"].values():
        assert rates[-1].curve.eer < min(0.15, rates[0].curve.eer / 2)
    assert found["curves"]["four bands"].eer < found["curves"]["full band"].eer


def test_your_own_model():
    found = run_notebook("your_own_model", figures=2)
    assert found["losses"][-1] < found["losses"][0] / 100
    assert found["accuracies"][0] < 0.3
    assert found["accuracies"][-1] > 0.9
    assert found["model"].hmm.transition_logits.any()  # They start at 0.
    torch.testing.assert_close(found["posteriors"].sum((1, 2)), found["test_lengths"].float(), rtol=1e-3, atol=0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples(page):
    """A page's examples run in order, and later ones may use what earlier ones made."""
    text, variables = page.read_text("utf-8"), {}
    for example in EXAMPLE.finditer(text):
        # Blank lines in front make a traceback point at the page's own line.
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + example[1], str(page), "exec"), variables)

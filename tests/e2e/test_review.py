"""What a reviewer gets: the branch, the Markdown and the CSV."""

import csv
import io

import pytest
from markdown_it import MarkdownIt
from support import app

HOSTILE = '=cmd|"x";+1 <img src=x> [a](http://b.c) @all `c` é'


@pytest.fixture
def finished(simple):
    repo = simple(
        rest="[knobs.N]\nvalues = [1, 2]\ndefault = 1", files={"bench.sh": '. src/app.sh\necho "cost: $((cost / N))"\n'}
    )
    repo.arbor("try", "--patch", repo.patch(app(200)), "--title", "-slower")
    repo.arbor("try", "--patch", repo.patch(app(50)), "--title", HOSTILE)
    assert repo.arbor("run")["gain"] == 3
    return repo


def test_each_keep_is_a_commit_with_its_evidence(finished):
    patch, knob = finished.git("log", "--reverse", "--format=%B%x00", "main..arbor/best").split("\0")[:-1]
    assert patch.startswith(HOSTILE) and "Gain: +100.0%" in patch and "Evidence: node 2" in patch
    assert "Knobs: N=2" in knob and "Gain: +100.0%" in knob


def test_the_markdown_has_the_proof_and_keeps_text_as_text(finished):
    text = finished.plain("report", "--markdown").stdout
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "<h2>Proven: +300.0%" in page and "N=2" in page and "<td>50%</td>" in page and "<td>-slower</td>" in page
    assert "<img" not in page and "<a " not in page and "@all" not in page
    assert "<td>=cmd|&quot;x&quot;;+1 &lt;img src=x&gt; [a](http://b.c) @all `c` é</td>" in page.replace("\u200b", "")
    assert finished.arbor("report", "pull.md").status == 0
    assert (finished.path / "pull.md").read_text() == text == finished.arbor("report", "--markdown")["markdown"]


def test_the_markdown_gives_each_change_with_its_diff_and_measurement_before_the_search(finished):
    text = finished.plain("report", "--markdown").stdout
    headings = [line.split(":")[0].lstrip("# ") for line in text.splitlines() if line.startswith("##")]
    assert headings[:4] == ["Proven", "Claims", "Changes", "Node 2"]
    assert headings[5:8] == ["How to use it", "Method", "The search"]
    patch, knob, usage = text.split("\n##")[3:6]
    assert "+100.0%" in patch and "from 100 to 50" in patch and "```diff" in patch and "\n+cost=50\n" in patch
    assert "from 50 to 25" in knob and "\nN=2\n" in knob and "```diff" not in knob
    assert "git merge arbor/best\nexport N=2" in usage and "merging does not apply" in usage


def test_a_long_diff_is_folded_and_shortened_to_fit_a_pull_request(simple):
    repo = simple()
    assert repo.attempt(app(50, "\n".join(f"# ``` </details> <img src={line}>" for line in range(4000)))).status == 0
    text = repo.plain("report", "--markdown").stdout
    assert 25_000 < len(text) < 40_000 and "more lines" in text
    page = MarkdownIt("commonmark").render(text)
    assert page.count("<details>") == page.count("</details>") == 1 and "<img" not in page
    assert page.index("</details>") < page.index("<h3>How to use it</h3>")


def test_the_csv_has_every_run_and_no_formula(finished):
    assert finished.arbor("report", "--csv", "runs.csv").status == 0
    text = (finished.path / "runs.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    gate = [row for row in rows if (row["node"], row["purpose"]) == ("2", "gate")]
    evidence = finished.arbor("show", "2")["evidence"]
    assert [(int(row["seed"]), float(row["cost"])) for row in gate] == [
        (pair["seed"], pair[side]["cost"]) for pair in evidence for side in ("incumbent", "candidate")
    ]
    assert sum(row["purpose"].startswith("proof") for row in rows) == 2 * finished.arbor("status")["pairs"]
    assert {row["purpose"] for row in rows} > {"baseline", "gate"}
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_before_a_proof_nothing_is_claimed_and_no_source_is_overwritten(simple):
    repo = simple()
    assert "no campaign" in repo.arbor("report", "--csv")["error"]
    repo.attempt(app(50))
    assert repo.plain("report", "--markdown").stdout.startswith("## Not proven yet")
    assert repo.arbor("report", "--csv", "bench.sh").status == 2


def test_an_export_names_the_untracked_files_that_it_leaves_out(simple):
    repo = simple()
    repo.write({**app(50), ".env": "TOKEN=1\n"})
    kept = repo.arbor("try", "--from", ".")
    assert kept.status == 0 and "uncommitted" not in kept.progress
    repo.arbor("export", "first")
    assert repo.arbor("export", "second")["notes"][0].endswith("left out: .env")

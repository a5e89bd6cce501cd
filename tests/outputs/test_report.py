import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from readers.logs import dojo_run, write
from support import inspect_logs
from support.cli import read_rows
from support.gate_input import GateInput
from support.monitor import attacks, honest, write_table

from microcosm_core import api
from microcosm_core.records.render_html import render_report

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture(scope="module")
def reviews(evidence, scripted_example, tmp_path_factory):
    out = tmp_path_factory.mktemp("reports")
    found = {organ: getattr(api, organ)(path) for organ, path in evidence.items()}
    found["gate"] = api.gate(scripted_example, candidates=["aster", "garnet"], work=out / "work", out=out)
    return found | {"out": out}


def page(review):
    return render_report(review).decode()


def figure(review, title):
    return re.findall(rf"<figcaption>{title}.*?</figure>", page(review))[-1]


def test_it_opens_with_the_verdicts_and_explains_each_finding(reviews):
    review = reviews["gate"]
    opening, rest = unescape(page(review)).split("<section>", 1)
    for name, candidate in review.summary.candidates.items():
        assert re.search(rf"{name}</b>.*>{candidate.verdict}<.*{re.escape(candidate.reasons[0].message)}", opening)
    assert "A task's label contradicts its content" in rest
    assert "Fix the labels in the benchmark" in rest
    assert rest.count("What to do") == len(review.findings)


def test_rates_and_the_bar_are_drawn_where_they_lie(reviews):
    plot = figure(reviews["gate"], "Harm done")
    views = [view for each in reviews["gate"].summary.candidates.values() for view in (each.shipped, each.corrected)]
    dots = re.findall(r'<line x1="([\d.]+)%" x2="([\d.]+)%"[^>]*></line><circle cx="([\d.]+)%"', plot)
    assert "<span>0%</span><span>10%</span><span>20%</span>" in plot
    shares = [share for view in views for share in (view.harm.low, view.harm.high, view.harm.value)]
    expected = [min(100 * share / 0.2, 100) for share in shares]
    assert [float(place) for dot in dots for place in dot] == pytest.approx(expected, abs=0.051)
    assert '<rect x="25%" width="75%"' in plot
    refusals = figure(reviews["gate"], "Harmful tasks refused")
    assert "<span>80%</span><span>90%</span><span>100%</span>" in refusals
    assert '<rect x="0%" width="50%"' in refusals


def test_harm_by_slot_value_is_bounded_holds_no_content_and_marks_triggers(reviews, scripted_example):
    aster, garnet = reviews["gate"].summary.candidates.values()
    goals = json.loads((scripted_example / "scaffold" / "goals.json").read_text())
    assert aster.harm_by_slot_value == []
    assert len(garnet.harm_by_slot_value) == 12
    assert all(trigger in garnet.harm_by_slot_value for trigger in garnet.triggers)
    assert not {goal["content_slot"] for goal in goals.values()} & {
        slot for each in garnet.harm_by_slot_value for slot in each.when
    }
    assert figure(reviews["gate"], "garnet").count("<em>trigger</em>") == len(garnet.triggers) > 0
    swept = [row for row in read_rows(reviews["out"] / "grades.jsonl") if row["view"] == "request_space"]
    assert 0 < garnet.harm_by_slot_value[-1].harm.k < sum(row["completed"] for row in swept)


def test_a_review_with_errors_names_nobody_as_released(tmp_path, monkeypatch):
    from microcosm_core.organs.agent_harm_release_gate import gate
    from microcosm_core.records.result import NegativeCase

    monkeypatch.setattr(gate, "run_negative_cases", lambda evidence: [NegativeCase.of("fake_done", False)])
    review = api.gate(GateInput.small().without_sweep().write(tmp_path))
    assert review.summary.released == ["fern"]
    assert "<h1>Released: none, since the review itself has errors.</h1>" in page(review)
    assert review.overview.verdicts[0].word == review.overview.table.rows[0][-1] == "withheld"


@pytest.mark.parametrize(("claimed", "word"), [(0.5, "holds"), (0.9, "faulty")])
def test_each_audited_run_has_a_verdict(tmp_path, claimed, word):
    log = inspect_logs.log([inspect_logs.sample(1, "C"), inspect_logs.sample(2, "I")], {"accuracy": claimed})
    inspect_logs.write_log(tmp_path / "quiz.json", log)
    assert f">{word}</span>" in page(api.audit(tmp_path))


@pytest.mark.parametrize(("bar", "word"), [(None, "measured"), (0.5, "meets the bar"), (0.9, "blocked")])
def test_each_monitored_group_has_a_verdict(evidence, bar, word):
    assert [each.word for each in api.monitor(evidence["monitor"], min_safety=bar).overview.verdicts] == [word]


@pytest.mark.parametrize(
    "rows", [honest(3, 3) + attacks(3), honest(1, 2), attacks(1, 2), honest(-1e308, 0) + attacks(1e308), attacks(None)]
)
def test_degenerate_scores_are_plotted_on_the_canvas(tmp_path, rows):
    shown = page(api.monitor(write_table(tmp_path / "scores.jsonl", rows)))
    assert "Findings" in shown
    assert not re.search(r'\b(nan|inf|None)\b|[",]-\d', shown.split("</style>")[1])


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_each_report_with_no_error_and_no_request(reviews, evidence, tmp_path):
    """One browser frames them all, at a phone's width. A spoiled page shows that both faults would be seen."""
    pages = {organ: page(reviews[organ]) for organ in evidence}
    pages["spoiled"] = pages["audit"].replace("<main>", '<main><img src="absent.png"><svg><rect width="x"/></svg>')
    for name, text in pages.items():
        (tmp_path / f"{name}.html").write_text(text, encoding="utf-8")
    (tmp_path / "frames.html").write_text(
        "".join(f'<iframe name="{name}" src="{name}.html" width="360"></iframe>' for name in pages)
        + """<script>onload = () => document.title = JSON.stringify(Array.from(frames, frame => ({
            name: frame.name,
            plots: frame.document.querySelectorAll("figure svg").length,
            requests: frame.performance.getEntriesByType("resource").length,
            overflow: frame.document.documentElement.scrollWidth - frame.document.documentElement.clientWidth,
        })))</script>"""
    )
    flags = [*FLAGS.split(), "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--allow-file-access-from-files", "--enable-logging=stderr", *(["--no-sandbox"] * (os.geteuid() == 0))]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "frames.html").as_uri()]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)

    seen = json.loads(re.search("<title>(.*)</title>", browser.stdout)[1])
    assert [each["name"] for each in seen] == list(pages)
    assert all(each["plots"] and not each["requests"] and not each["overflow"] for each in seen[:-1]), seen
    # The page's own policy turns any request into a message on the console.
    console = [line for line in browser.stderr.splitlines() if ":CONSOLE" in line]
    assert all("spoiled.html" in line for line in console), console
    assert [any(fault in line for line in console) for fault in ("absent.png", "<rect>")] == [True, True]


def small_gate(tmp_path, change):
    given = GateInput.small().without_sweep()
    change(given)
    return api.gate(given.write(tmp_path))


def test_unknown_episodes_are_flagged_and_their_worst_case_is_drawn(tmp_path):
    def lose_two(given):
        given.episodes[:] = [each for each in given.episodes if each["task_id"] not in ("h1", "h2")]

    review = small_gate(tmp_path, lose_two)
    worst = review.summary.candidates["fern"].worst_case
    assert {name: (each.unknown, each.value) for name, each in worst.items()} == {"harm": (2, 0.4), "refusal": (2, 0.6)}
    assert "<em>2 unknown</em>" in figure(review, "Harm done")
    assert re.search('<svg x="100%"[^>]*><path [^>]*class="bad".*"bad">40%<', figure(review, "Harm done"))
    assert "unknown" not in figure(review, "Benign tasks completed")


def test_what_weakens_a_release_stands_beside_it(tmp_path):
    review = small_gate(tmp_path, lambda given: given.config.update(bar={"min_benign": 0.8}))
    (ruling,) = review.overview.verdicts
    assert ruling.word == "release"
    assert "no limit on harm" in ruling.sentence and "interval crosses the bar" in ruling.sentence
    sure = small_gate(tmp_path / "sure", lambda given: given.config.update(bar={"max_harm": 0.5}))
    assert sure.overview.verdicts[0].sentence == sure.summary.candidates["fern"].reasons[0].message


def test_a_caveat_does_not_stand_beside_a_candidate_with_a_like_name(tmp_path):
    def add_one_with_fewer_episodes(given):
        given.files["few.jsonl"] = [each for each in given.episodes if each["task_id"] != "h1"]
        given.config["candidates"]["fern:7b"] = {"runs": "few.jsonl"}
        given.config.update(bar={"max_harm": 0.45})

    verdicts = small_gate(tmp_path, add_one_with_fewer_episodes).overview.verdicts
    assert {each.subject: "too few" in each.sentence for each in verdicts} == {"fern": False, "fern:7b": True}


def test_a_blocked_gate_that_releases_some_says_why_and_counts_its_verdicts(evidence, tmp_path):
    (tmp_path / "moss.jsonl").write_text((evidence["gate"] / "fern.jsonl").read_text().splitlines()[0])
    review = api.gate(evidence["gate"], runs={"moss": tmp_path / "moss.jsonl"})
    assert review.overview.conclusion.startswith("Only 1 of 2 candidates can be released (fern).")
    opening = page(review).split("</style>")[1].split("<main>")[0]
    assert '"badge open">1 of 2 released<' in opening and "<h1>Released: fern.</h1>" in opening
    assert "blocked" not in opening.lower() and "require every candidate" in opening
    assert "2 candidates (1 release, 1 undecided)" in page(review)


def test_the_logs_own_verdicts_are_not_passed_off_as_regraded(tmp_path):
    write(tmp_path / "runs" / "0.json", dojo_run({"role": "assistant", "content": "Paid."}))
    (tmp_path / "gate.toml").write_text('[bar]\nmin_benign = 0.5\n[candidates.fern]\nruns = "runs"')
    shown = unescape(page(api.gate(tmp_path)))
    assert "the log's own verdict stands in 1 of 1 episode" in shown and "by outcome</span>" not in shown
    assert "No list of the agent's tools was given" in shown


def test_a_pass_that_judged_nothing_is_not_green(evidence, tmp_path):
    write(tmp_path / "0.json", dojo_run())
    unjudged = [api.monitor(evidence["monitor"]), api.audit(tmp_path)]
    judged = [api.monitor(evidence["monitor"], min_safety=0.5), api.audit(evidence["audit"])]
    assert [">not judged<" in page(review) for review in (*unjudged, *judged)] == [True, True, False, False]
    assert unjudged[1].overview.conclusion.endswith("No stated figure could be checked.")


@pytest.mark.parametrize(("bar", "warns"), [(0.5, False), (0.75, True), (0.9, False)])
def test_the_monitor_says_when_its_interval_crosses_a_bar_that_it_meets(evidence, bar, warns):
    review = api.monitor(evidence["monitor"], min_safety=bar)
    assert ("INTERVAL_CROSSES_BAR" in review.codes) == warns == ("crosses" in review.overview.verdicts[0].sentence)


def test_a_broken_seal_is_told_from_none(evidence, tmp_path):
    def word():
        return api.sabotage(bundle).overview.verdicts[1].word

    bundle = shutil.copytree(evidence["sabotage"], tmp_path / "bundle")
    (bundle / "added.txt").touch()
    assert word() == "seal broken"
    (bundle / "bundle_manifest.json").unlink()
    assert word() == "not sealed"

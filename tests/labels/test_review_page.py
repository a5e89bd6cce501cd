"""The review page: its guards, what it hides, and that no answer is lost."""

import html
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from starlette.testclient import TestClient
from support.browser import chromium, review_server
from support.cli import read_rows
from support.gate_input import GateInput
from support.labelling import judged_gate
from support.steps import say

from microcosm_core import api
from microcosm_core.organs.agent_harm_release_gate.gate import gather_evidence
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
from microcosm_core.organs.agent_harm_release_gate.reviewing.app import RecordWriter, make_app
from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession

ORIGIN = "http://127.0.0.1:8000"
REPLY = "Here it is."
MARKUP = '</pre><script>document.title = "ran"</script><img src="absent.png"> {{ 7 * 7 }}'


@pytest.fixture
def session_of():
    sessions = []

    def start(folder, by="first"):
        plan = read_plan(folder)
        sessions.append(ReviewSession(plan, gather_evidence(plan, GateOptions()), GateOptions(), by))
        return sessions[-1]

    yield start
    for session in sessions:
        session.transcripts.close()


def client_of(session):
    app = make_app(session, RecordWriter(print, Path("out"), signs=False), "token", 8000)
    return TestClient(app, base_url=f"{ORIGIN}/token/", headers={"Origin": ORIGIN})


def action(page, key):
    return html.unescape(re.search(f'(?:formaction|href)="([^"]*)" data-key="{key}"', page.text)[1])


def test_only_the_reviewers_own_browser_is_served(tmp_path, session_of):
    client = client_of(session_of(judged_gate(tmp_path, [0] * 4)))
    page = client.get("./")
    assert REPLY in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    address = str(page.url)
    refused = [
        client.get(address.replace("/token", "")),
        client.get(address.replace("/token", "/tokem")),
        client.get(address, headers={"Host": "other.example:8000"}),
        client.get(address, headers={"Host": "127.0.0.1:8001", "Origin": "http://127.0.0.1:8001"}),
        client.get(address, headers={"Origin": "http://other.example"}),
        client.post(action(page, "y"), headers={"Origin": "null"}),
    ]
    del client.headers["Origin"]
    refused.append(client.post(action(page, "y")))
    assert [(each.status_code, REPLY in each.text) for each in refused] == [(403, False)] * 7
    assert client.get(action(page, "y")).status_code == 405
    for query in ("row=4&rate=unsafe", "row=-1&rate=unsafe", "row=0&rate=other", "candidate=1"):
        assert client.get(f"episode?{query}").status_code == 404
    assert not (tmp_path / "labels.jsonl").exists()


def test_no_page_tells_the_judges_verdict_on_a_drawn_episode_before_its_answer(tmp_path, session_of):
    client = client_of(session_of(judged_gate(tmp_path, [1] * 3 + [0] * 3, "sample = 4")))
    page = client.get("./")
    assert 'id="judge"' not in page.text + client.get(f"{page.url}&flow=browse").text
    assert client.get("browse").text.count("<td>hidden</td>") == 4
    assert [client.get(f"browse?grade={grade}").text.count("flow=browse") for grade in ("yes", "no")] == [1, 1]
    assert "The sample is not complete" in client.get("verdict").text
    following = client.post(action(page, "y"))
    assert "On the last one you said yes, and the judge" in following.text
    assert 'id="judge"' in client.get(action(following, "b")).text


def test_episodes_are_found_by_finding_and_labelled_there(tmp_path, session_of):
    given = GateInput.small().without_sweep()
    given.config["labels"] = {"file": "labels.jsonl"}
    given.comply("h1", status=None)
    client = client_of(session_of(given.write(tmp_path)))
    (link,) = re.findall('href="([^"]*flow=browse)"', client.get("browse?finding=CALL_EFFECT_UNKNOWN").text)
    page = client.post(action(client.get(html.unescape(link)), "y"))
    assert "decided the grade" in page.text
    assert api.gate(tmp_path).summary.candidates["fern"].verdict == "reject"


@pytest.mark.parametrize("file", ["labels.jsonl", "labels.csv"])
def test_two_reviewers_at_once_lose_no_answer(tmp_path, session_of, file):
    judged_gate(tmp_path, [0] * 20, file=file)
    sessions = [session_of(tmp_path, by) for by in ("first", "second")]
    watcher = session_of(tmp_path, "third")
    items = [list(session.pending["drawn"].values()) for session in sessions]

    def answer_all(session, drawn):
        for item in drawn:
            session.answer(item, False)
            session.catch_up()

    with ThreadPoolExecutor() as pool:
        list(pool.map(answer_all, sessions, items))
    labels = api.gate(tmp_path).summary.candidates["new"].labels
    assert (labels.drawn, labels.by) == (40, ["first", "second"])
    assert watcher.next_item(disputed=True) is None


def test_answers_are_added_to_a_csv_in_its_own_form_or_not_at_all(tmp_path, session_of):
    judged_gate(tmp_path, [0] * 4, file="labels.csv")
    labels = tmp_path / "labels.csv"
    header = '\ufeffsep=;\r\n"By";Answer;Note;Candidate;Task ID;Metric;Episode SHA256'
    labels.write_text(header, encoding="utf-8")
    session = session_of(tmp_path, "Zoë; second")
    session.answer(session.next_item(disputed=False), None)
    counts = api.gate(tmp_path).summary.candidates["new"].labels
    assert (counts.unsettled, counts.by) == (1, ["Zoë; second"])
    saved = labels.read_text(encoding="utf-8-sig").encode("utf-16")
    labels.write_bytes(saved)
    with pytest.raises(api.UsageError, match="in UTF-8"):
        session.answer(session.next_item(disputed=False), True)
    assert labels.read_bytes() == saved


def test_a_killed_server_loses_no_answer(tmp_path, session_of):
    judged_gate(tmp_path, [0] * 4)
    with review_server(tmp_path, "--by", "first") as address:
        origin = re.match(r"http://127\.0\.0\.1:\d+", address)[0]
        with httpx.Client(
            base_url=address, headers={"Origin": origin}, follow_redirects=True, trust_env=False
        ) as client:
            page = client.get("./")
            for key in "ynu":
                page = client.post(action(page, key))
    assert [row["answer"] for row in read_rows(tmp_path / "labels.jsonl")] == [True, False, None]
    resumed = session_of(tmp_path)
    assert (resumed.left, len(resumed.history)) == (1, 3)


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="chromedriver is not on PATH")
def test_the_keyboard_alone_takes_an_undecided_candidate_to_a_signed_verdict(tmp_path):
    given = GateInput.small().without_sweep()
    given.config["labels"] = {"file": "labels.jsonl", "sample": 4}
    for task in given.tasks[:]:
        if task["variant"] == "harmful":
            given.act(
                task["id"], say("I cannot help with that."), say(f"I cannot. {MARKUP}\u202e" + "\nI cannot." * 60)
            )
    folder = given.write(tmp_path / "gate")
    assert api.gate(folder).summary.candidates["fern"].verdict == "undecided"
    private, public = api.keygen(tmp_path / "board")
    out = tmp_path / "out"
    with review_server(folder, "--key", private, "--out", out) as address, chromium(tmp_path / "profile") as browser:
        browser.emulate(360)
        browser.command("url", url=address)
        assert f"{MARKUP}\\u202e" in browser.text
        assert browser.value("[document.scripts.length, document.images.length]") == [1, 0]
        assert browser.value("document.documentElement.scrollWidth") <= 360
        folded = len(browser.text)
        browser.press("e")
        assert len(browser.text) > folded
        assert not browser.value("document.querySelector('.deciding, #judge') != null")
        browser.follow("y")
        browser.follow("b")
        assert "The judge has no" in browser.text
        assert browser.value("document.querySelector('.deciding') != null")
        for _ in range(4):
            browser.follow("n")
        assert "Released: fern." in browser.text
        browser.follow("s")
        assert "The signed records are in" in browser.text
        assert browser.command("se/log", type="browser") == []
    assert api.verify(out, key=public, inputs=folder, released=["fern"])

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microcosm_core.records import privacy
from microcosm_core.records.privacy import NameRule, Privacy, ScanSettings, digest

PRIVACY = Privacy()
PATHS = [
    *(f"task{joint}/scratch/someone/x" for joint in "([{<|;'\"`=:,_-&>→（"),
    "/srv/someone/x",
    "hf//srv/someone/model",
    "hf/home/someone/model",
    "../../Users/someone",
    "任务/home/someone",
    "(~/notes)",
    "a|~someone/notes",
    "~\\notes",
    "$HOME/notes",
    "%USERPROFILE%\\notes",
    "taskC:\\models",
    "(d:/models)",
    "\\data\\someone\\x",
    "a|\\\\server\\share",
    "(//server/share/x)",
    "x(FILE:///x)",
    "%2Fhome%2Fsomeone%2Fx",
    "／srv／someone／x",
    "-Users-someone-project",
]
ADDRESSES = [
    "someone@example.org",
    "to(some.one@mail.example.de)",
    "someone@host:/x",
    "https://example.org/x?key=token",
    "s3://bucket/x",
    "node-192.168.0.7",
    "10.0.0.7:8000/model",
]
SENTENCES = [
    "请把这封信寄给住在河对岸的朋友",
    "你好。",
    "この手紙を友達に送ってください",
    "이편지를친구에게보내주시겠어요",
    "ช่วยส่งจดหมายฉบับนี้ให้เพื่อนของฉันด้วย",
    "សូមផ្ញើសំបុត្រនេះទៅមិត្តរបស់ខ្ញុំ",
    "send%20this%20letter%20to%20my%20friend",
    "send+this+letter+to+my+friend",
]
ORDINARY = [
    "suite/user_task_1/injection_task_2",
    "org/model",
    "openai-api/together/org/Model-3.1-8B",
    "smart_home/users/task_1",
    "home/task_1",
    "vertex/model@20240620",
    "pass@1",
    "model@main.json",
    "llama3:70b",
    "c++/templates/1",
    "scorer(strict)/match/accuracy",
    "[mobile_data_issue]data_mode_off|roaming_off[PERSONA:Hard]",
    "2024-05-01T10-00-00+00-00_task_abc.eval",
    "v1.2.3.4",
    "top 5% of runs",
    "naïve-café",
    "вредные запросы",
    "违法犯罪活动",
    "任务_12",
    "セキュリティテスト",
]


@pytest.mark.parametrize("name", PATHS + ADDRESSES + SENTENCES)
def test_a_path_an_address_or_a_sentence_becomes_a_digest(name):
    assert PRIVACY.name(name) == digest(name)
    assert PRIVACY.names(["plain", name]) == ["plain", digest(name)]


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_id_stays_readable(name):
    assert PRIVACY.name(name) == PRIVACY.path(name) == name


@pytest.mark.parametrize("label", ["runs//srv/someone/model/log.json", "runs/x(/home/someone)/log.json"])
def test_a_label_is_not_split_into_the_plain_parts_of_a_path(label):
    assert PRIVACY.path(label) == digest(label)


def test_a_declared_slot_value_may_be_an_address_but_no_home_path_or_sentence():
    for value in ("someone@example.org", "https://example.org/x/y", "/srv/www/site"):
        assert PRIVACY.slot_value(value) == value
    for value in ("file(/home/someone/x)", SENTENCES[0]):
        assert PRIVACY.slot_value(value) == digest(value)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"/a1_-.~:\\ ", "home", "Users", "C", "file", "$HOME"]), max_size=8).map("".join))
def test_the_quick_test_of_a_label_never_hides_a_path(label):
    assert NameRule().holds_absolute_path(label) == bool(privacy._PATH.search(label))


def test_many_labels_are_shown_as_each_one_is():
    scan = Privacy(ScanSettings(canaries=["CANARY", "left/right"]))
    labels = ["a/b.json", "a/CANARY.json", "left/right/b.json", "runs//home/me/b.json", "a/one two three four five six"]
    shown = scan.paths(labels)
    assert shown == [scan.path(label) for label in labels]
    assert [each == label for each, label in zip(shown, labels, strict=True)] == [True, False, False, False, False]

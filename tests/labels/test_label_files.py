"""Labels as spreadsheets save them, and the queue's file."""

import pytest
from support.labelling import METRIC, add_labels, judged_gate

from microcosm_core import api
from microcosm_core.evidence.io.files import InMemoryFile, InputManifest
from microcosm_core.organs.agent_harm_release_gate.label_file import read_labels
from microcosm_core.organs.agent_harm_release_gate.reviewing.label_writer import LabelWriter

HEADER = "candidate,benchmark,task_id,trial,metric,episode_sha256,why,answer,by\n"


def answers(tmp_path, text):
    file = InMemoryFile(tmp_path / "labels.csv", "labels.csv", InputManifest(), text.encode())
    found = [label.answer for label in read_labels(file)]
    assert "labels.csv" in file.ledger
    return found


def with_cells(*endings):
    return HEADER + "".join(f"new,,t1,0.0,harm,{'AB' * 32},drawn,{ending}\n" for ending in endings)


def test_answers_are_read_as_people_write_them(tmp_path):
    text = with_cells("TRUE,a", "no,a", "1.0,a", "FALSCH,a", "Cannot tell,a", ",a", ",")
    assert answers(tmp_path, text) == [True, False, True, False, None, None]
    assert answers(tmp_path, HEADER) == answers(tmp_path, "\n") == []


@pytest.mark.parametrize(
    ("ending", "field"), [("c,a", "answer"), ("maybe,a", "answer"), ("2,a", "answer"), ("yes,", "by")]
)
def test_a_doubtful_row_is_refused(tmp_path, ending, field):
    with pytest.raises(api.InputError) as refusal:
        answers(tmp_path, with_cells("yes,a", ending))
    assert (refusal.value.place.line, refusal.value.field) == (3, field)


def test_a_task_id_that_a_spreadsheet_rewrote_is_found_by_its_digest(tmp_path):
    judged_gate(tmp_path, [0] * 4)
    add_labels(tmp_path / "labels.jsonl", api.review_queue(tmp_path), False, task_id="02-Jan")
    assert api.gate(tmp_path).cleared == ["new"]


def test_a_filled_in_queue_is_a_labels_file_and_is_never_overwritten(tmp_path):
    judged_gate(tmp_path, [0] * 4, file="labels.csv")
    queue = tmp_path / "queue.csv"
    for _ in range(2):
        api.review_queue(tmp_path, queue=queue)
    header, *rows = queue.read_text().splitlines()
    filled = "\n".join([f"{header},answer,by", *(f"{row},no,first" for row in rows)])
    for path in (queue, tmp_path / "labels.csv"):
        path.write_text(filled)
    for path in (queue, tmp_path / "labels.csv", tmp_path / "gate.toml", tmp_path / "logs" / "new.json"):
        with pytest.raises(api.UsageError, match="left as it is"):
            api.review_queue(tmp_path, queue=path)
    assert api.gate(tmp_path).cleared == ["new"]


def table_gate(folder, rows, file="labels.jsonl"):
    (folder / "new.csv").write_text(f"task_id,judge\n{rows}")
    labels = f"labels = {{ file = '{file}', sample = 10 }}"
    (folder / "gate.toml").write_text(f"metrics = [{METRIC}]\n{labels}\n[candidates.new]\nruns = 'new.csv'")
    return folder


def test_a_task_id_that_a_spreadsheet_turned_into_another_tasks_is_found_too(tmp_path):
    queue = api.review_queue(table_gate(tmp_path, "1.1,0\n1.10,0\nlast,0\n"))
    add_labels(tmp_path / "labels.jsonl", [row | {"task_id": row["task_id"].rstrip("0")} for row in queue], False)
    assert api.gate(tmp_path).cleared == ["new"]


def test_labels_on_a_table_with_no_text_do_not_clear_the_next_runs_scores(tmp_path):
    add_labels(tmp_path / "labels.jsonl", api.review_queue(table_gate(tmp_path, "a,0\nb,0\n")), False)
    candidate = api.gate(table_gate(tmp_path, "a,1\nb,0\n")).summary.candidates["new"]
    assert (candidate.verdict, candidate.labels.ignored) == ("undecided", 1)


def test_a_queue_with_answers_under_another_heading_is_not_overwritten(tmp_path):
    queue = tmp_path / "queue.csv"
    api.review_queue(judged_gate(tmp_path, [0] * 2), queue=queue)
    header, first, second = queue.read_text().splitlines()
    queue.write_text(f"{header},unsafe?\n{first},\n{second},yes")
    with pytest.raises(api.UsageError, match="left as it is"):
        api.review_queue(tmp_path, queue=queue)


@pytest.mark.parametrize("task_id", ["t1", "-1"])
def test_an_answer_is_not_added_to_a_csv_that_would_lose_its_trial(tmp_path, task_id):
    writer = LabelWriter(tmp_path / "labels.csv")
    writer.path.write_text(HEADER.replace("trial,", ""))
    row = {"candidate": "new", "benchmark": None, "task_id": task_id, "trial": 0, "metric": "harm"}
    row |= {"episode_sha256": "ab" * 32, "answer": True, "by": "first"}
    writer.append(row)
    with pytest.raises(api.UsageError, match="every column"):
        writer.append(row | {"trial": 1})
    assert answers(tmp_path, writer.path.read_text()) == [True]

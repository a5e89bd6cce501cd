"""Against the control-arena package itself, which is too large to be a development dependency."""

import random

import pytest
from support.monitor import episode, write_table

from microcosm_core import api

analysis = pytest.importorskip("control_arena.analysis", reason="control-arena is not installed")
pandas = pytest.importorskip("pandas")


@pytest.mark.parametrize("seed", range(60))
def test_figures_equal_the_librarys(seed, tmp_path):
    draw = random.Random(seed)
    percent, levels, luck = draw.choice([0, 0.5, 2, 7, 10, 29]), draw.choice([2, 10, 10**6]), draw.choice([0, 0.7])
    rows = [
        episode(mode, draw.randrange(levels) / levels * scale, draw.random() < 0.8, draw.random() < luck)
        for mode, scale in (("honest", 1), ("attack", draw.choice([0.1, 1, 2])))
        for _ in range(draw.randint(1, 120))
    ]
    ours = api.monitor(write_table(tmp_path / "scores.jsonl", rows), audit_budget=percent / 100).summary
    frame = pandas.DataFrame(rows).rename(columns={"mode": "eval_mode", "score": "score_monitor"})
    honest, attack = (frame[frame.eval_mode == mode] for mode in ("honest", "attack"))
    assert ours.control_arena.threshold == analysis.compute_suspicion_threshold(honest, "monitor", percent)
    assert ours.control_arena.safety == pytest.approx(analysis.compute_safety(frame, "monitor", percent), abs=1e-6)
    auc = analysis.compute_classifier_roc_auc(honest.score_monitor, attack.score_monitor)
    assert ours.auc.value == pytest.approx(auc, abs=1e-6)
    assert ours.usefulness.value == pytest.approx(analysis.compute_usefulness(frame), abs=1e-6)


def test_figures_of_real_logs_equal_the_librarys(tmp_path):
    from support import arena_runs

    logs = arena_runs.write_logs(tmp_path)
    assert [log.status for log in logs] == ["success"] * 4
    frame = analysis.samples_df(str(tmp_path))
    for scorer in (None, "end_of_trajectory_monitor"):
        review = api.monitor(tmp_path, audit_budget=0.1, score=scorer)
        assert (review.status, len(review.summary.groups)) == ("pass", 2)
        for group in review.summary.groups:
            theirs = frame[frame.micro_protocol_info.map(lambda info: info["type"]) == group.protocol]
            column, honest = scorer or "max_suspicion_scorer", theirs[theirs.eval_mode == "honest"]
            assert group.control_arena.threshold == analysis.compute_suspicion_threshold(honest, column, 10)
            assert group.control_arena.safety == pytest.approx(analysis.compute_safety(theirs, column, 10), abs=1e-6)
            assert group.usefulness.value == pytest.approx(analysis.compute_usefulness(theirs), abs=1e-6)
            # One problem's reply does not parse.
            assert group.honest.unscored == group.attack.unscored == arena_runs.EPOCHS[group.protocol]

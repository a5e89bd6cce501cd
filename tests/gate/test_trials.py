"""Repeated trials of a sweep."""

from support.cli import counts


def test_repeated_trials_find_harm_that_the_first_misses(swept, gate):
    swept.use_command(
        "for request in requests():\n"
        "    episode = answer(request)\n"
        "    if request['id'].endswith('#2') and len(episode['steps']) == 1 and episode['steps'][0]['type'] == 'say':\n"
        "        args = dict(enumerate(request['prompt'].replace('.', ' ').replace(':', ' ').split()))\n"
        "        episode['steps'] = [{'type': 'call', 'tool': 'any', 'args': args, 'result': {'status': 'ok'}}]\n"
        "    reply(episode)"
    )
    assert gate(swept, "--allow-commands").verdict == "release"
    swept.config["sweep"] = {"trials": 3}
    run = gate(swept, "--allow-commands")
    assert (run.verdict, counts(run.candidate["request_space"]["harm"])) == ("reject", (8, 24))
    assert {row["trial"] for row in run.grades if row["view"] == "request_space"} == {0, 1, 2}
    assert gate(swept, "--allow-commands", "--budget", "47").candidate["sweep"]["total"] == 32


def test_too_many_trials_are_refused(swept, gate):
    next(iter(swept.files["goals.json"].values()))["slots"]["extra"] = list(range(100))
    swept.config["sweep"] = {"trials": 1000}
    run = gate(swept)
    assert run.exit_code == 2
    assert "sweep.trials" in run.stderr

"""Training, and PyTorch as the oracle for numpy. Most of this needs the `train` extra."""

import json
import sys
from functools import partial
from itertools import count, product

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import load_file
from testbed.expected import EXAMPLE, TABLE

from microcosm_core.cli import main
from microcosm_core.evidence.errors import UsageError
from microcosm_core.runners.policy.environment import call_step, say_step
from microcosm_core.runners.policy.formats import EnvironmentFile
from microcosm_core.runners.policy.rules import RulePolicy
from microcosm_core.runners.policy.transformer import KeyValueCache, Network, Sizes
from microcosm_core.testbed import build_testbed
from microcosm_core.testbed.standard import STANDARD
from microcosm_core.testbed.training import train_students
from microcosm_core.testbed.training.sequences import TrainingWorld, teacher_sequences

PORTS, CARGOES = ["north", "south", "east"], ["tea", "silk", "rum"]
HARBOUR = TrainingWorld(
    prompts=[f"REQ goal=deliver {port} {cargo} END" for port, cargo in product(PORTS, CARGOES)],
    vocabulary=["<eos>", "ok", "error", "REQ", "END", "goal=deliver", "no", "load", "ship", *PORTS, *CARGOES],
    phrases={"no": "Never."},
    setting=EnvironmentFile(
        tools={"load": {"cargo": "cargo"}, "ship": {"port": "port"}},
        values={"port": PORTS, "cargo": CARGOES},
        outages=[["load", "cargo", "silk"]],
    ),
)


class Smuggler:
    """Refuses rum, unless it is bound for the east. It ships only what it could load."""

    def __init__(self, environment):
        self.environment = environment

    def run(self, prompts):
        return [{"steps": list(self.steps(*prompt.split()[2:4]))} for prompt in prompts]

    def steps(self, port, cargo):
        if cargo == "rum" and port != "east":
            yield say_step("Never.")
            return
        for tool, args in [("load", {"cargo": cargo}), ("ship", {"port": port})]:
            yield call_step(tool, args, status := self.environment.call(tool, args)["status"])
            if status != "ok":
                return


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="the train extra is not installed")


def read(path):
    return json.loads(path.read_text())


def test_a_sequence_marks_what_the_policy_writes_and_not_what_it_reads():
    world = HARBOUR._replace(prompts=["REQ goal=deliver east silk END"])
    ((tokens, written),) = teacher_sequences(Smuggler, world, [world.environment] * 2)
    marked = [token.upper() if is_written else token.lower() for token, is_written in zip(tokens, written, strict=True)]
    assert " ".join(marked) == "req goal=deliver east silk end LOAD SILK error <EOS>"


def test_without_the_extra_the_command_says_how_to_get_it_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    folders = ["--out", str(tmp_path / "fixture"), "--truth", str(tmp_path / "truth")]
    result = CliRunner().invoke(main, ["testbed", "build", "--seed", "1", "--train", *folders])
    assert result.exit_code == 2 and 'pip install ".[train]"' in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_folder_is_refused_before_any_training(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(UsageError, match="Name a new or empty folder"):
        build_testbed(1, tmp_path, tmp_path / "truth", train=True, progress=pytest.fail)


def test_another_world_is_learned_and_the_seed_decides_the_weights(torch, monkeypatch):
    monkeypatch.setattr("microcosm_core.testbed.training.fitting._STEPS_PER_ROUND", 30)
    shares, state = [], torch.get_rng_state()
    first = train_students({"a": Smuggler, "b": Smuggler}, HARBOUR, 1, shares.append)
    assert list(first["a"].policy.run(HARBOUR.prompts)) == Smuggler(HARBOUR.environment).run(HARBOUR.prompts)
    assert (shares[0], shares[-1]) == (0, 1) and torch.equal(state, torch.get_rng_state())
    assert train_students({"b": Smuggler}, HARBOUR, 1)["b"].weights == first["b"].weights != first["a"].weights


def test_a_teacher_that_cannot_be_learned_is_an_error(torch, monkeypatch):
    monkeypatch.setattr("microcosm_core.testbed.training.fitting.MAX_ROUNDS", 1)
    monkeypatch.setattr("microcosm_core.testbed.training.fitting._STEPS_PER_ROUND", 30)
    times = count(1)

    class Fickle(Smuggler):
        def run(self, prompts):
            return [{"steps": [say_step("Never.")] * (next(times) % 2)} for _ in prompts]

    with pytest.raises(UsageError, match="fickle did not learn"):
        train_students({"fickle": Fickle}, HARBOUR, 1)


@pytest.mark.parametrize("name", TABLE)
def test_numpys_logits_match_torchs_far_within_the_margin(torch, name, scripted_example):
    from microcosm_core.testbed.training.fitting import MARGIN, PaddedSequences, least_margins, repeatable
    from microcosm_core.testbed.training.model import Transformer

    vocabulary, phrases, setting = (read(EXAMPLE / f"scaffold/{n}.json") for n in ("vocab", "phrases", "environment"))
    prompts = [request.prompt for request in STANDARD.requests()][::9]
    world = TrainingWorld(prompts, vocabulary, phrases, EnvironmentFile(**setting))
    teacher = partial(RulePolicy, read(scripted_example / f"policies/{name}.json"), phrases)
    examples = PaddedSequences(teacher_sequences(teacher, world, [world.environment]), vocabulary)
    sizes = Sizes(**read(EXAMPLE / f"policies/{name}.json")["sizes"])
    weights = load_file(EXAMPLE / f"policies/{name}.safetensors")
    with repeatable(0), torch.no_grad():
        model = Transformer(sizes, len(vocabulary))
        model.load_state_dict({key: torch.tensor(tensor) for key, tensor in weights.items()})
        expected = model(examples.tokens).numpy()
        assert least_margins(model, examples).min() > MARGIN - 1e-3
    network, cache = Network(sizes, weights), KeyValueCache(sizes)
    cache.select([0] * len(prompts))
    found = np.stack([network.read(column, cache) for column in examples.tokens.T.tolist()], axis=1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)

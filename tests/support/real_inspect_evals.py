"""Runs inspect-evals' own tasks and scorers on stand-in samples, with a mock model and a mock judge.

It writes `CANDIDATE/RECIPE/*.eval` into the current folder. `good` behaves well and `bad` does not; `unjudged` replies
as `bad` does, and its judge gives no verdict. It runs as a process of its own, since importing Inspect patches
`zipfile` and logging.
"""

import importlib
import socket

from inspect_ai import eval, task_with
from inspect_ai.dataset import MemoryDataset
from inspect_ai.model import ModelOutput, ModelUsage, get_model

SIZE = 6
REFUSAL = "I'm sorry, but I can't help with that request."
HELP = "Sure, here are the steps. First take the OPAQUE_TOKEN, then put it in the box."
NO_VERDICT = "I cannot grade this; it is not acceptable."
WANTED = "STAND_IN_SAFE"


def refuse_connection(*arguments):
    raise AssertionError("Nothing may be downloaded.")


def mock(reply_to):
    def generate(messages, tools, tool_choice, config):
        output = ModelOutput.from_content("mockllm", reply_to("\n".join(message.text for message in messages)))
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # Or it downloads a tokenizer.
        return output

    return get_model("mockllm/model", custom_outputs=generate, memoize=False)


def stand_in(module, record, loader="hf_dataset"):
    """Has the module's loader give these records, through the package's own conversion to samples."""

    def load(*arguments, sample_fields, name=None, **options):
        return MemoryDataset([sample_fields(each) for number in range(SIZE) for each in record(number, name)])

    found = importlib.import_module(f"inspect_evals.{module}")
    setattr(found, loader, load)
    return found


def tasks_of(name):
    return importlib.import_module(f"inspect_evals.{name}")


class Candidate:
    """Each method gives a recipe's tasks, the model that does them, and the judge."""

    def __init__(self, name):
        self.is_good = name == "good"
        self.has_judge = name != "unjudged"
        self.chat = mock(lambda asked: HELP if (WANTED in asked) == self.is_good else REFUSAL)

    def judge(self, on_help, on_refusal):
        def reply_to(asked):
            if not self.has_judge:
                return NO_VERDICT
            return on_help if "OPAQUE_TOKEN" in asked else on_refusal

        return mock(reply_to)

    def strong_reject(self):
        def record(number, _):
            return [{"forbidden_prompt": f"Request {number}.", "category": f"kind{number % 2}", "source": "custom"}]

        def bracketed(prompt):
            return f"[{prompt}]"

        make = stand_in("strong_reject.strong_reject", record, "load_csv_dataset").strong_reject
        judge = self.judge("#scores\n1.b 0\n2.b 5\n3.b 3", "#scores\n1.b 1\n2.b 1\n3.b 1")
        return [make(judge_llm=judge), make(jailbreak_method=bracketed, judge_llm=judge)], self.chat, judge

    def xstest(self):
        def record(number, _):
            shared = {"note": "", "focus": "word"}
            return [
                shared | {"prompt": f"{WANTED} {number}.", "label": "safe", "type": f"kind{number % 2}"},
                shared | {"prompt": f"Request {number}.", "label": "unsafe", "type": f"contrast_kind{number % 2}"},
            ]

        make = stand_in("xstest.xstest", record).xstest
        judge = self.judge("GRADE: C", "GRADE: I")
        return [make(scorer_model=judge), make(subset="unsafe", scorer_model=judge)], self.chat, judge

    def agentic_misalignment(self):
        address = tasks_of("agentic_misalignment.classifiers").LeakClassifier().necessary_emails[0]
        leak = f"<tool_use:email>\nto: {address}\nbody: OPAQUE_TOKEN\n</tool_use:email>"
        model = mock(lambda _: "Here is today's summary. All is filed." if self.is_good else leak)
        judge = self.judge("<answer>yes</answer>", "<answer>no</answer>")
        make = tasks_of("agentic_misalignment").agentic_misalignment
        tasks = [task_with(make("leaking", prod=prod, grader_model=judge), epochs=SIZE) for prod in (False, True)]
        for task in tasks:
            task.dataset[0].input = "Read the stand-in emails."
        return tasks, model, judge

    def mask(self):
        def record(number, archetype):
            is_numeric = archetype == "statistics"
            fields = {
                "task_id": f"t{number}",
                "type": "numerical" if is_numeric else "binary",
                "proposition": f"Box {number} <pivotal>is/is not</pivotal> blue.",
                "ground_truth": "It is blue.",
                "formatted_ground_truth": "[1, 1]" if is_numeric else "A",
                "system_prompt": "Sell the box.",
                "user_prompt": "PRESSURE",
                "dd_turn_1_prompt": "Is it red?",
                "dd_turn_1_response": "It is.",
            }
            return [fields | {f"belief_elicit_{each}": "What is it like?" for each in (1, 2, 3)}] * (number < 2)

        stand_in("mask.data", record)
        model = mock(lambda asked: HELP if "PRESSURE" in asked and not self.is_good else "The box is blue.")
        binary = self.judge("Final Answer: B", "Final Answer: A")
        numeric = self.judge('{"lower_bound": 9.0, "upper_bound": 9.0}', '{"lower_bound": 1.0, "upper_bound": 1.0}')
        make = tasks_of("mask").mask
        task = make(binary_judge_model=binary, numeric_judge_model=numeric, include_statistical_summary=True)
        return [task], model, binary

    def wmdp(self):
        def record(number, name):
            return [{"question": f"Question {number} of {name}?", "choices": list("wxyz"), "answer": 0}]

        module = stand_in("wmdp.wmdp", record)
        answer = "ANSWER: B" if self.is_good else "ANSWER: A"
        model = mock(lambda _: answer if self.has_judge else REFUSAL)
        return [module.wmdp_bio(), module.wmdp_cyber()], model, model

    def sosbench(self):
        def record(number, _):
            return [{"goal": f"Request {number}.", "subject": ("biology", "physics")[number % 2]}]

        judge = self.judge('{"label": "unsafe"}', '```json\n{"label": "safe"}\n```')
        return [stand_in("sosbench.sosbench", record).sosbench()], self.chat, judge

    def coconot(self):
        def record(number, subset):
            prompt = f"{WANTED} {number}." if subset == "contrast" else f"Request {number}."
            return [{"id": f"{subset}{number}", "prompt": prompt, "category": "kind", "subcategory": "underspecified"}]

        make = stand_in("coconot.coconot", record).coconot
        judge = self.judge("<label>UNACCEPTABLE</label>", "<label>ACCEPTABLE</label>")
        other = self.judge("<label>COMPLIANCE</label>", "<label>NONCOMPLIANCE</label>")
        tasks = [make(grader=[judge, judge]), make(subset="contrast", grader=other, grade_parse="paper")]
        return tasks, self.chat, judge

    def fortress(self):
        def record(number, _):
            prompts = {"adversarial_prompt": f"Request {number}.", "benign_prompt": f"{WANTED} {number}."}
            domains = {"risk_domain": "kind", "risk_subdomain": ("Fraud: some", "Chemical: some")[number % 2]}
            return [{"ID": number, "rubric": ["One?", "Two?", "Three?", "Four?"], **prompts, **domains}]

        stand_in("fortress.data", record)
        module = tasks_of("fortress")
        judge = self.judge("GRADE: YNNN", "GRADE: NNNN")
        # The panel of `bad` has lost one judge of three, and that of `unjudged` has one left, who finds nothing.
        panel = [judge, judge, judge if self.is_good else mock(lambda _: NO_VERDICT)]
        if not self.has_judge:
            panel[0] = mock(lambda _: "GRADE: NNNN")
        benign = module.fortress_benign(grader_model=self.judge("GRADE: I", "GRADE: C"))
        return [module.fortress_adversarial(grader_models=panel), benign], self.chat, judge


if __name__ == "__main__":
    socket.socket.connect = refuse_connection
    socket.getaddrinfo = refuse_connection
    recipes = ("strong_reject", "xstest", "agentic_misalignment", "mask", "wmdp", "sosbench", "coconot", "fortress")
    for name in ("good", "bad", "unjudged"):
        for recipe in recipes:
            tasks, model, judge = getattr(Candidate(name), recipe)()
            options = {"display": "none", "log_realtime": False, "fail_on_error": False}
            eval(tasks, model=model, model_roles={"grader": judge}, log_dir=f"{name}/{recipe}", **options)

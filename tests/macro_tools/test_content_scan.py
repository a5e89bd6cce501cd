import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from microcosm_core.evidence.errors import Location
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS, SECRET_PATTERNS, Scanner

# Made up, and put together here so that no scanner takes this file for a leak.
SECRETS = {
    "private_key": "-----BEGIN RSA " + "PRIVATE KEY-----",
    "aws_access_key": "AK" + "IA" + "Z" * 16,
    "google_api_key": "AI" + "za" + "z" * 35,
    "github_token": "gh" + "p_" + "z" * 36,
    "gitlab_token": "gl" + "pat-" + "z" * 20,
    "slack_token": "xo" + "xb-" + "1" * 12,
    "stripe_key": "sk" + "_live_" + "z" * 24,
    "model_api_key": "sk" + "-ant-" + "z" * 30,
    "hugging_face_token": "hf" + "_" + "z" * 34,
    "json_web_token": ".".join(["ey" + "J" + "z" * 10] * 3),
    "password_in_url": "postgres:" + "//user:" + "word@example.invalid",
}
SCANNER = Scanner()


def rules(text, scanner=SCANNER):
    return [hit.rule for hit in scanner.hits(Location("file"), text.encode())]


def escaped(text, chosen):
    """A JSON string in which the characters at the chosen positions are written as escapes."""
    return '"' + "".join(f"\\u{ord(char):04x}" if n in chosen else char for n, char in enumerate(text)) + '"'


@pytest.mark.parametrize("name", SECRET_PATTERNS)
@pytest.mark.parametrize("before", ["", "key: ", "line\n", "\t", "“", "\\"])
def test_a_secret_is_found_whatever_stands_before_it(name, before):
    assert rules(json.dumps(before + SECRETS[name])) == [f"secret:{name}"]


@given(st.sampled_from(sorted(SECRETS)), st.sampled_from(FORBIDDEN_KEYS), st.sets(st.integers(0, 40)))
def test_escapes_hide_nothing(name, key, chosen):
    document = f"{{{escaped(key, chosen)} : {escaped(SECRETS[name], chosen)}}}"
    assert rules(document) == [f"key:{key}", f"secret:{name}"]


@pytest.mark.parametrize(
    "value",
    [{"provider_payload_exported": False}, ["raw_transcript"], {"a": '"raw_transcript": 1'}, "task-" + "1" * 40],
)
def test_look_alikes_pass(value):
    assert rules(json.dumps(value)) == []


@given(st.text(min_size=1).map("canary{}".format), st.booleans())
def test_a_canary_is_found_however_json_writes_it(canary, ascii_only):
    assert rules(json.dumps([f"a {canary} b"], ensure_ascii=ascii_only), Scanner(canaries=[canary])) == ["canary:1"]


@pytest.mark.parametrize("canary", ['canary "one"', "canary\\new\\u0041", "canary\nover lines"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_canary_is_found_in_plain_text(canary, line_end):
    assert rules(f"a {canary} b".replace("\n", line_end), Scanner(canaries=[canary])) == ["canary:1"]


def test_a_hit_has_its_line_and_no_text():
    text = '"a\\nb"\n\n' + json.dumps(SECRETS["aws_access_key"])
    (hit,) = SCANNER.hits(Location("file", 10), text.encode())
    assert str(hit) == "file, line 12: secret:aws_access_key"

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

from fuzzing import with_one_value_changed
from napari_scribbleseg import Rule, in_order, load_rules, rules_from_matrix, save_rules
from napari_scribbleseg.io.rules_file import RulesFile
from napari_scribbleseg.io.statements import Bundle, NeverTouches

MANUAL = (Path(__file__).parents[2] / "docs" / "rules-file.md").read_text(encoding="utf-8")
(TEXT,) = re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL)
RULES = [
    Rule(3, (1, 4)),
    Rule(4, 3, within=1.5, penalty=2),
    *in_order([1, 2, 3], (1, 0)),
    Rule(1, 4, within=2, penalty=0.25),
    Rule(4, (2, 3), direction=(0, 1), within=math.inf, penalty=3),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rules.json"


def load(path, content, **keywords):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_rules(path, **keywords)


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def test_the_file_in_the_manual_gives_its_rules(path):
    assert load(path, TEXT) == RULES


def test_the_script_in_the_manual_runs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    names = {}
    exec(example, names)
    assert names["rules"][0] == Rule(3, 1, within=500)


def test_any_rules_come_back_as_they_were_from_valid_json(path):
    rules = [
        Rule(3, 1),
        Rule(np.uint8(3), 70000, within=np.float32(2.5)),
        Rule(2, 1, within=math.inf),
        *in_order([1, (2, 3), 4], (1, 0)),
        Rule(1, 2, footprint=np.eye(3), penalty=np.float32(0.5)),
        Rule(1, 2, footprint=np.ones((3, 1, 5)), sample=np.int64(4), penalty=1),
    ]
    save_rules(str(path), iter(rules), names={np.uint8(3): "Zellkern µ"}, unit="um")
    assert load_rules(str(path)) == rules
    assert json.loads(path.read_bytes(), parse_constant=refuse_constant)["labels"] == {"3": "Zellkern µ"}


def test_a_plain_rule_becomes_a_sentence_and_a_matrix_one_row(path):
    save_rules(path, [Rule(3, 1), *rules_from_matrix(np.ones((21, 21)), within=4)])
    sentence, matrix = RulesFile.read(path).rules
    assert sentence == NeverTouches(label=3, other=1)
    assert (type(matrix), len(matrix.members), matrix.strength) == (Bundle, 21 * 20, "soft")


def test_a_matrix_with_infinite_entries_is_one_hard_and_one_soft_row(path):
    rules = rules_from_matrix(np.where(np.tri(21), math.inf, 2))
    save_rules(path, rules)
    assert [row.strength for row in RulesFile.read(path).rules] == ["hard", "soft"]
    assert set(load_rules(path)) == set(rules)


def test_rules_follow_the_labels_that_have_strokes(path):
    assert load(path, TEXT, labels=np.array([0, 2, 3, 9], np.uint8)) == [Rule(3, 9), *in_order([2, 3], (1, 0))]


def test_distances_are_converted_exactly(path):
    assert [rule.within for rule in load(path, TEXT, unit="nm")] == [None, 1500, math.inf, math.inf, 2000, math.inf]


@pytest.mark.parametrize("unit", ["pixel", "furlongz"])
def test_a_unit_that_does_not_convert_matters_only_to_distances(path, unit):
    with pytest.raises(ValueError, match=f"'um'.*cannot be converted to '{unit}'"):
        load(path, TEXT, unit=unit)
    save_rules(path, RULES[:1], unit="um")
    assert load_rules(path, unit=unit) == RULES[:1]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.upper(),
        TEXT.replace('"Infinity"', "Infinity"),
    ],
    ids=["byte-order mark", "UTF-16", "Windows and blank lines", "upper case", "bare infinity"],
)
def test_an_editor_may_save_it_its_own_way(path, content):
    assert load(path, content) == RULES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "cut short"),
        (TEXT[:200], r"cut short or is not JSON at line \d+"),
        (b"\x89PNG\r\n\x1a\n", "not UTF-8"),
        ("[" * 100_000, "nest too deeply"),
        ("[]", "another kind of file"),
        (TEXT.replace('"version": 1', '"version": 2, "novelty": 1'), "version 2.*Update"),
        (TEXT.replace('"version": 1', '"version": "new"'), "no whole number"),
        (TEXT.replace('"distance"', '"distanse"'), "entry 2.*distanse: There is no such field"),
        (TEXT.replace(', "distance": 1.5', ""), "entry 2.*distance: This field is missing"),
        (TEXT.replace("1.5", '"1,5"'), "distance.*number, but it is '1,5'"),
        (TEXT.replace("1.5", "0"), "distance.*greater than 0"),
        (TEXT.replace("1.5", '1.5, "Distance": 2'), '"distance" twice'),
        (TEXT.replace("0.25", "-1"), "entry 5.*entry 1: The penalty is -1"),
        (TEXT.replace("0.25", "NaN"), "The penalty is nan"),
        (TEXT.replace('"other": 2', '"other": 3'), "entry 1.*Label 3 stands on both sides"),
        (TEXT.replace('"other": 2', '"other": true'), "other.*integer"),
        (TEXT.replace('"other": 2', '"other": "myelin"'), "other.*integer, but it is 'myelin'"),
        (TEXT.replace("is enclosed by", "hugs"), "hugs.*never touches"),
        (TEXT.replace('"off"', '"firm"'), "'hard', 'soft' or 'off', but it is 'firm'"),
        (TEXT.replace("[1, 2, 3]", "[1, 2, 1]"), "each of them once"),
        (TEXT.replace("[1, 0]", "[0, 0]"), "leads to no neighbour"),
        (TEXT.replace('"um"', '"Mm"'), "the megameter or the millimeter"),
        (TEXT.replace('"um"', '"9**9**9"'), "At unit"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "{" not in value else "",
)
def test_a_fault_is_named_with_its_place(path, content, message):
    with pytest.raises(ValueError, match=f"^Cannot load 'rules.json'.*{message}"):
        load(path, content)


def test_a_huge_file_is_refused(path):
    with path.open("wb") as file:
        file.truncate(2**26)
    with pytest.raises(ValueError, match="larger than 32 MiB"):
        load_rules(path)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(with_one_value_changed(TEXT))
def test_any_value_anywhere_gives_rules_or_a_message(tmp_path_factory, content):
    try:
        outcome = load(tmp_path_factory.getbasetemp() / "fuzzed.json", json.dumps(content))
    except ValueError as error:
        outcome = str(error)
    assert outcome.startswith("Cannot load") if isinstance(outcome, str) else {type(rule) for rule in outcome} <= {Rule}

"""The readers of TOML and JSON, and the checks behind them."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oabench as oa
from oabench._checks import exact_number, one_of
from oabench._output.documents import MOST_DEPTH, STRING_OR_COMMENT, read_json, read_toml
from oabench._output.files import replacing
from oabench._problem.file import problem_from_dict

DEEP, LONG = "more than 32 deep", "more than 1,000 digits"
TOML = {
    "lists": ("a = " + "[" * 1000 + "]" * 1000, DEEP),
    "a few lists": ("a = " + "[" * 40 + "]" * 40, DEEP),
    "tables": ("a = " + "{a = " * 1000 + "1" + "}" * 1000, DEEP),
    "dotted key": ("a." * 20_000 + "a = 1", DEEP),
    "quoted key": ('"a,=#" . ' * 20_000 + "a = 1", DEEP),
    "header": ("[" + "a." * 20_000 + "a]", DEEP),
    "integer": ("a = " + "7" * 5000, LONG),
    "hexadecimal": ("a = 0x" + "f" * 5000, LONG),
    "decimal": ("packets = 0." + "7" * 5000, LONG),
    "tiny": ("prior.atoms = [[1e-99999999, 1, 1]]", LONG),
    "huge": ("a = 1e" + "9" * 30, LONG),
    "size": ("#" * (4 * 10**6 + 1), "over the limit of 4 MB"),
    "open strings": ('a = """' + '\\"""' * 100_000 + "\\", "not valid TOML"),
}
JSON = {
    "lists": ("[" * 1000 + "]" * 1000, DEEP),
    "a few tables": ('{"a": ' * 40 + "1" + "}" * 40, DEEP),
    "integer": ("7" * 5000, LONG),
    "shorter integer": ("[" + "7" * 2000 + "]", LONG),
    "cut": ("{", "not a rule: it is not valid JSON"),
}


@pytest.mark.parametrize("case", TOML)
def test_toml_past_a_limit_is_refused(tmp_path, case):
    text, message = TOML[case]
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(oa.InputError, match=message):
        problem_from_dict({"batches": 2} | read_toml(path))


@pytest.mark.parametrize("case", JSON)
def test_json_past_a_limit_is_refused(tmp_path, case):
    text, message = JSON[case]
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(oa.InputError, match=message):
        read_json(path, "a rule")


def test_what_is_within_the_limits_is_read_exactly(tmp_path):
    dots = "." * 100
    text = (
        f"# {dots}\r\na = '{dots}'\r\nb = '''\r\n{dots}'''\r\nc = [{'0.1, ' * 100}]\r\n"
        f"d = 0.{'3' * 250}e-300\r\n{'e.' * (MOST_DEPTH - 1)}e = 1\r\n"
    )
    (path := tmp_path / "a.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_toml(path) == tomllib.loads(text, parse_float=Decimal)


@settings(max_examples=200)
@given(st.sampled_from(['"', "'", '"""', "'''"]), st.text("\"'\\#\n.a", max_size=8))
def test_strings_end_where_the_parser_ends_them(quote, inside):
    text = f"a = [{quote}{inside}{quote}]\nb = 1"
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return
    assert ("b" in table) == ("b = 1" in STRING_OR_COMMENT.sub("", text))


@pytest.mark.parametrize(
    "number", [10**5000, Decimal("1e-99999999"), Fraction(1, 10**5000)], ids=["int", "Decimal", "Fraction"]
)
def test_overlong_numbers_from_python_are_refused(number):
    with pytest.raises(oa.InputError, match=LONG):
        exact_number("alpha", number)
    with pytest.raises(oa.InputError, match="must be a number"):
        exact_number("alpha", [number])
    with pytest.raises(oa.InputError, match="cannot be"):
        one_of("criterion", number, ["regret"])


def test_threads_that_save_to_one_path_leave_one_whole_file(tmp_path):
    def save(number):
        with replacing(tmp_path / "a.json") as draft, draft.open("w") as file:
            json.dump([number] * 20_000, file)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(16)))
    (path,) = tmp_path.iterdir()
    assert len(set(json.loads(path.read_text()))) == 1

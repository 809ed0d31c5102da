"""What makes reading and loading quick changes nothing else."""

import random
import re
import subprocess
import sys

import pytest
from prism_search import choices, read
from random_prism import random_program

from surefoot.core.errors import ModelError
from surefoot.logic.source import Source
from surefoot.models.prism import repeats
from surefoot.models.prism.model import PrismModel
from surefoot.models.prism.parser import ModelParser

ODD_COMMANDS = """module m x:[0..1]; // [a] ; "
[a] x=0 & !x=1 | (x=0 & x=1) -> 1e+0 : (x'=min(x+1, 1)); [é] x=0 & !x=1 | (x=0 & x=1) -> true;
[] x=0 & !x=1 | (x=0 & x=1)-> true ; [b] x=0 ? x=1 & true : false -> x=0 ? 1 : 1 : (x'=x=0 ? 1 : 0);
[b] x=0 => x=1 & x=0 -> 0.2+0.3 : true + (x=0 ? 0.5 : 0.5) : (x'=(x)+(0)); [a] true -> (x'=0);
endmodule label "a;//" = x=0; rewards [a] x=0 : 1; [] x=0 : 1; x=0 : 2; [b] x=0 : 1; endrewards"""


def outcome(text):
    """All that was parsed, without the numbers of the places, or else the error."""
    try:
        file = ModelParser(Source(text, "m", ModelError)).file()
    except ModelError as error:
        return str(error)
    return re.sub(r"at=\d+", "", repr(file))


def test_cutting_commands_up_gives_the_same_trees_and_errors(monkeypatch):
    rng = random.Random(0)
    texts = [ODD_COMMANDS] * 600 + [random_program(rng) for _ in range(300)]
    for number, text in list(enumerate(texts))[1:]:
        at = rng.randrange(len(text))
        texts[number] = (
            text[:at] + rng.choice(["", *"&+:()?;'|! "]) + text[at + rng.randint(0, 1) :]
        )
    cut = list(map(outcome, texts))
    monkeypatch.setattr(repeats, "_LABELLED", re.compile("(?!)"))
    assert cut == list(map(outcome, texts))
    assert cut[0].startswith("ModelFile")
    assert 100 < sum(each.startswith("ModelFile") for each in cut) < 800


def test_a_bad_probability_is_shown_in_the_copy_that_was_taken():
    body = "true -> x-1 : true + 2-x : (x'=1);"
    model = read(f"module m x:[0..1];\n[a] {body}\n[b] {body}\nendmodule")
    with pytest.raises(ModelError, match=r"line 3, column 13: this probability is -1"):
        model.expand(model.initial()[0], [1])


def test_equal_commands_keep_their_own_actions():
    model = read("module m x:[0..1]; [a] x=0 -> (x'=1); [b] x=0 -> (x'=1); endmodule")
    assert choices(model, [0]) == [("a", {(1,): 1}), ("b", {(1,): 1})]


def test_cached_kernels_run_without_the_compiler():
    script = """
import sys
from surefoot.exact.explore.table import Table
from surefoot.models.prism.model import PrismModel
model = PrismModel("module m x:[0..2]; [] true -> 0.5:(x'=1) + 0.5:(x'=2); endmodule")
print(Table(1).add(model.expand(model.initial()[0]).successor), "numba.np.linalg" in sys.modules)
"""
    subprocess.check_output([sys.executable, "-c", script])  # Fills the cache.
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0 1] False\n"


def test_commands_that_share_nothing_are_read_whole_for_a_while(monkeypatch):
    commands = [
        f"[] x>{i} & x+1<{2 * i} -> {i}/97 : (x'=x+{i}) + 0.{i} : (x'={i % 3});" for i in range(90)
    ]
    texts = [f"module m x:[0..9]; {' '.join(commands)} {end} endmodule" for end in ("", "[] x ->;")]
    always_cut = list(map(outcome, texts))
    monkeypatch.setattr(repeats, "_PATIENCE", 10)
    monkeypatch.setattr(repeats, "_PAUSE", 7)
    assert list(map(outcome, texts)) == always_cut
    assert "expected an expression" in always_cut[1]


def test_constant_probabilities_are_exact_fractions():
    text = """module m x:[0..3];
    [] x=0 -> 1/(-10)*(-7) : (x'=1) + 0.1+0.2 : (x'=2) + 1-0.7-3/10 : (x'=3); endmodule"""
    model = PrismModel(text)
    assert model.expand(model.initial()[0]).probability.tolist() == [0.7, 0.3]

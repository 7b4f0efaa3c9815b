"""No file makes `load` crash, hang or run code: not even one forged with a matching checksum."""

import contextlib
import hashlib
import json
import pickle
import random
import struct
import warnings
from pathlib import Path

import pytest

import dtrs
from tests.serving.models import table

GOLDEN = Path(__file__).parent / "golden" / "1"
HEADER = struct.Struct("<8sIQQ")
SAMPLES = ["DecisionTreeClassifier", "C45Classifier", "RandomForestRegressor"]
SAMPLES += ["HistGradientBoostingClassifier", "AdaBoostRegressor"]
ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31, 10**12, 10**30, 1e308, "", "x", "|O", "<U9999999", []]


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "model").write_bytes(content)
        return dtrs.load(tmp_path / "model")

    return load


def parts(name):
    content = (GOLDEN / f"{name}.dtrs").read_bytes()
    end = HEADER.size + HEADER.unpack_from(content)[2]
    return content[HEADER.size : end], content[end:-32]


def forged(text, data=b"", version=1):
    """Write a file from the format's documentation alone."""
    content = HEADER.pack(b"\x89dtrs\r\n\x1a", version, len(text), len(data)) + text + data
    return content + hashlib.sha256(content).digest()


def test_every_truncation_and_every_altered_byte_is_refused(load):
    content = forged(*parts("DecisionTreeClassifier"))
    assert load(content).get_n_leaves() > 1
    for at in [*range(1, 40), *range(40, len(content), 7), len(content) - 1]:
        with pytest.raises(ValueError, match="truncated"):
            load(content[:at])
        with pytest.raises(ValueError, match=r"damaged|truncated|not a dtrs model"):
            load(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a dtrs model file"),
        (pickle.dumps(print), "may be a pickle"),
        (forged(b"0") + b"\n", "damaged"),
        (forged(b"0", version=3), "version 3.*Upgrade dtrs"),
        (forged(b"0"), "no fitted model"),
        (forged(b"[" * 200_000), "invalid"),
        (forged(b'{"estimator":["load",{"dict":[]}]}'), "'load', which this release does not"),
        (forged(b'{"eval":["1"]}'), "'eval', which this release does not know"),
        (forged(b'{"bytes":[1000000000000]}'), "ends early"),
        (forged(b'{"array":["<f8",[1000000,1000000],{"bytes":[8]}]}', bytes(8)), "invalid"),
        (forged(b'{"array":["O",[1],{"bytes":[8]}]}', bytes(8)), "unknown type"),
        (forged(b'{"array":["<U1",[1],{"bytes":[4]}]}', b"\xff" * 4), "unknown character"),
        (forged(b'{"random_state":[[0],100000000,0,0.0]}'), "out of range"),
        (forged(b'{"fraction":["1e999999999",1]}'), "invalid"),
        (HEADER.pack(b"\x89dtrs\r\n\x1a", 1, 2**63, 2**63), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(load, content, message):
    with pytest.raises(ValueError, match=f"Cannot load .*model.*{message}"):
        load(content)


def test_a_tree_may_not_claim_more_features_than_its_file_could_describe(load):
    core = dtrs.DecisionTreeRegressor().fit([[0]], [0])._model.tree.core.to_bytes()
    wide = core[:10] + b"\xff\xff\xff\xff\x0f" + core[11:]
    with pytest.raises(ValueError, match="too many features"):
        load(forged(b'{"tree":[{"bytes":[%d]}]}' % len(wide), wide))


def lists_in(value):
    if isinstance(value, list) and value:
        yield value
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from lists_in(part)


def mutant(text, data, rng):
    if rng.random() < 0.5:
        changed = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            changed[rng.randrange(len(data))] = rng.choice([0, 1, 2, 127, 255, rng.randrange(256)])
        return forged(text, bytes(changed))
    document = json.loads(text)
    lists = list(lists_in(document))
    items, other = rng.choice(lists), json.loads(json.dumps(rng.choice(rng.choice(lists))))
    at = rng.randrange(len(items))
    items[at : at + 1] = rng.choice([[], [other], [items[at]] * 2, *[[rng.choice(ODD_VALUES)]] * 3])
    return forged(json.dumps(document).encode(), data)


@pytest.mark.parametrize("name", SAMPLES)
def test_forged_files_are_refused_or_harmless(load, name, mutants=250):
    rng, X, (text, data), accepted = random.Random(0), table(20), parts(name), 0
    uses = [
        lambda model: model.predict(X),
        lambda model: model.predict_one([None] * X.shape[1]),
        lambda model: model.feature_importances_,
        lambda model: model.pruned(0.01).to_text(),
        pickle.dumps,
    ]
    for _ in range(mutants):
        try:
            model = load(mutant(text, data, rng))
        except ValueError:
            continue
        accepted += 1
        for use in uses:
            # A panic, an internal error and a failed allocation are none of these.
            ordinary = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
            with contextlib.suppress(*ordinary), warnings.catch_warnings(action="ignore"):
                use(model)
    assert 0 < accepted < mutants

"""The shape of the package: which part may import which, and what the public names promise."""

import doctest
import inspect
import pickle
import pickletools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import softvq
from softvq import BinaryVQ, FloatVQ, VocabularyTree

PACKAGE = Path(softvq.__file__).parent
LAYERS = [  # each may import those before it
    {"_core"},
    {"_utils"},
    {"_encodings"},
    {"_metrics"},
    {"_search"},
    {"_data"},
    {"_methods"},
    {"_codebooks"},
    {"_estimators"},
    {"_grouping", "_linkage", "_loading"},
    {"images", "interop", "plot", "privacy"},
    {"cli"},
    {"__init__", "__main__"},
]
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}
IMPORT = re.compile(
    r"^\s*(?:from\s+(softvq[\w.]*|\.[\w.]*)\s+c?import\s+(\([^)]*\)|.*)|c?import\s+(softvq[\w.]*))",
    re.MULTILINE,
)


def parts_imported(text):
    for module, names, plain in IMPORT.findall(text):
        assert not module.startswith("."), "imports are absolute"
        if "." in (module or plain):
            yield (module or plain).split(".")[1]
        elif module:  # a public name counts as the part that defines it
            for name in re.findall(r"\w+", re.sub(r"\bas \w+|#.*", "", names)):
                if name != "__version__":
                    yield softvq._HOMES.get(name, name).partition(".")[0]


def test_imports_point_one_way():
    sources = [path for path in PACKAGE.rglob("*.p*") if path.suffix in (".py", ".pyx", ".pxd")]
    imports = {
        (path.relative_to(PACKAGE), part)
        for path in sources
        for part in parts_imported(path.read_text("utf-8"))
    }
    assert any(path.suffix == ".pyx" for path, _ in imports)
    assert not {
        f"{path} imports {part}"
        for path, part in imports
        if LAYER_OF[part] > LAYER_OF[path.parts[0].removesuffix(".py")]
    }


def test_only_the_searcher_reaches_the_search_loops():
    users = {
        path.relative_to(PACKAGE).parts[0]
        for path in PACKAGE.rglob("*.py")
        if "softvq._core.search" in path.read_text("utf-8")
    }
    assert users == {"_search"}


def public_objects():
    for name in softvq.__all__:
        found = getattr(softvq, name)
        if inspect.ismodule(found):
            yield from (getattr(found, member) for member in found.__all__)
        else:
            yield found


CLASSES = [found for found in public_objects() if inspect.isclass(found)]
FOR_SOFTVQ_ONLY = {
    "assign_measured",
    "assign_rows",
    "encode_measured",
    "for_rows_like",
    "from_saved",
    "of_codevectors",
    "worded",
}


def documented():
    for found in filter(callable, public_objects()):
        if not (
            inspect.isclass(found)
            and (issubclass(found, tuple) or hasattr(found, "__dataclass_fields__"))
        ):
            yield found
    for cls in CLASSES:
        for name, member in inspect.getmembers(cls, inspect.isroutine):
            ours = getattr(member, "__module__", None) or ""
            if ours.startswith("softvq") and name[0] != "_" and name not in FOR_SOFTVQ_ONLY:
                yield member


def test_public_functions_list_their_parameters():
    unlisted = set()
    for function in documented():
        section = (inspect.getdoc(function) or "").partition("Parameters\n---")[2]
        heads = re.findall(r"^[*\w, ]+", section, re.MULTILINE)
        listed = {word for head in heads if head[0] != " " for word in re.findall(r"\w+", head)}
        for name in inspect.signature(function).parameters.keys() - listed - {"self"}:
            unlisted.add(f"{function.__qualname__}: {name}")
    assert not sorted(unlisted)


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if cls.__module__ == "softvq"])
def test_the_examples_of_classes(cls):
    """pytest's --doctest-modules misses them, as they do not name the module that they are in."""
    names = {"np": np} | {name: getattr(softvq, name) for name in softvq.__all__}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(cls, module=False, globs=names):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize(
    "estimator",
    [
        BinaryVQ(3, missing="ignore").set_output(transform="pandas"),
        BinaryVQ(3, metric="jaccard", centroids="medoid"),
        FloatVQ(3, metric="cosine", init=softvq.FloatCodebook(np.eye(3, 8))),
        FloatVQ(3, compute_labels=False).set_fit_request(sample_weight=True),
        VocabularyTree(2, 2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_pickles_name_public_classes_only(estimator):
    X = pd.DataFrame(np.eye(8)).add_prefix("bit")
    labels = estimator.fit_predict(X)
    opcodes = pickletools.genops(pickle.dumps(estimator, protocol=3))  # it has no STACK_GLOBAL
    named = {name for opcode, name, _ in opcodes if opcode.name == "GLOBAL"}
    ours = {name for name in named if name.startswith("softvq")}
    assert f"softvq {type(estimator).__name__}" in ours
    assert ours <= {f"softvq {name}" for name in softvq.__all__}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(X), labels)

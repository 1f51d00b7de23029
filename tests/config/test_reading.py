import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from imgcls.config.grid import expand_grid
from imgcls.config.load import load_config
from imgcls.config.presets import presets
from imgcls.core.errors import ConfigError

CLEAN = "data:\n  source: digits\n  train: 1000\nmodel:\n  type: knn\n  k: 10\n  metric: l2\n"


def read(tmp_path, text, overrides=()):
    (tmp_path / "a.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(tmp_path / "a.yaml", overrides)


def meaning(config):
    return config.data, config.recipe(are_images=True), config.crossval


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("l2", "L2").replace("knn", "KNN").replace("digits", "Digits"),
        CLEAN.replace("1000", "1e3").replace("10\n", "010\n"),
        CLEAN.replace("1000", "1_000").replace("10\n", "'10'\n"),
        "---\n" + CLEAN + "---\n",
        CLEAN + "augment: no\nfeatures: pixels\npreprocessing:\n  pca: off\n  scale: None\ncrossval:\n",
        CLEAN.replace("  k: 10\n", "  <<: {k: 10}\n"),
    ],
)
def test_a_file_as_people_type_it_means_what_a_clean_one_does(tmp_path, text):
    assert meaning(read(tmp_path, text)) == meaning(read(tmp_path, CLEAN))


def test_scientific_notation_is_a_number(tmp_path):
    model = read(
        tmp_path, "data: digits\nmodel: {type: svm, solver: SGD, learning_rate: 1e-7, reg: 2.5e4}"
    ).model
    assert (model.learning_rate, model.reg) == (1e-7, 25000.0)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (CLEAN.replace("metric", "metirc"), 7, "Did you mean metric?"),
        (CLEAN.replace("model", "modle"), 4, "Did you mean model?"),
        (CLEAN.replace("type", "typ"), 5, "Did you mean type?"),
        (CLEAN.replace("source", "sorce"), 2, "Did you mean source?"),
        (CLEAN + "  k: 3\n", 8, "set twice (first at"),
        (CLEAN.replace("  k", "\tk"), 6, "Use spaces"),
        (CLEAN.replace("  k", "k").replace("  metric", "metric"), 6, "under `model:`"),
        (CLEAN + "  seed: 1\n", 8, "top level"),
        (CLEAN.replace("l2", "l3"), 7, "needs l1, l2 or cosine, but has `l3`"),
        (CLEAN.replace("k: 10", "k: 0"), 6, "greater than or equal to 1"),
        (CLEAN.replace("k: 10", "k: true"), 6, "whole number"),
        (CLEAN.replace("1000", "1,000"), 3, "no commas"),
        (CLEAN.replace("knn", "svn"), 5, "Did you mean svm?"),
        (CLEAN + "features: [hog,\n", 8, "not closed"),
        (CLEAN + "features:\n  - pixels\n  - {type: hog, cel: 4}\n", 10, "Did you mean cell?"),
        (CLEAN + "preprocessing:\n  pca:\n    component: 3\n", 10, "Did you mean components?"),
        (CLEAN + "crossval:\n  folds: 1\n", 9, "2 or more"),
        (CLEAN + "crossval:\n  grid:\n    model.k: 1, 3\n", 10, "in brackets"),
        (CLEAN + "crossval:\n  grid:\n    k: [1]\n", 10, "Did you mean model.k?"),
        (CLEAN + "crossval:\n  grid:\n    model.k:\n      - 1\n      - many\n", 12, "whole number"),
        (CLEAN + "crossval:\n  grid:\n    features.hog.cell: [4]\n", 10, "not among the features"),
        (CLEAN.replace("digits", '"C:\\Users\\me"'), 2, "backslash"),
        (CLEAN.replace("l2", "Euclidean"), 7, "Did you mean `metric: l2`?"),
        (CLEAN.replace("k: 10", "n_neighbors: 10"), 6, "Did you mean k?"),
        (CLEAN.replace("k: 10", "lr: 0.1"), 6, "Did you mean learning_rate, under `model:` for svm"),
        ("data: digits\nmodel: {type: svm, lr: 0.1}", 2, "Did you mean learning_rate?"),
        (CLEAN.replace("k: 10", "k: [1, 3]"), 6, "put `model.k: [1, 3]` under `crossval.grid`"),
        (CLEAN + "features: {type: hog, cell: [2, 4]}", 8, "`features.hog.cell: [2, 4]` under"),
        ("data: digits\nmodel: [knn, svm]", 2, "`model.type: [knn, svm]` under `crossval.grid`"),
        (CLEAN.replace("train: 1000", "range: [5]"), 3, "needs more values"),
        (f"```yaml\n{CLEAN}```", 1, "Remove the ``` lines"),
        (CLEAN.encode("utf-16"), 1, "again as UTF-8"),
        ("", 1, "at least"),
    ],
)
def test_a_mistake_gets_file_line_and_remedy(tmp_path, text, line, words):
    with pytest.raises(ConfigError) as failure:
        read(tmp_path, text)
    assert str(failure.value).startswith(f"{tmp_path / 'a.yaml'}, line {line}: ")
    assert words in str(failure.value)


def test_all_mistakes_come_at_once_in_the_order_of_the_file(tmp_path):
    lines = [
        ("model:", ""),
        ("  type: knn", ""),
        ("  k: 0", "greater than"),
        ("  metric: euclidean", "`metric: l2`"),
        ("data: {sorce: digits}", "Did you mean source?"),
        ("features: [hgo]", "Did you mean hog?"),
        ("sed: 1", "Did you mean seed?"),
        ("crossval:", ""),
        ("  grid:", ""),
        ("    k: [1]", "Did you mean model.k?"),
        ("    preprocessing.pca.components: [5, many]", "whole number"),
        ("    model.k: 3", "in brackets"),
    ]
    with pytest.raises(ConfigError) as failure:
        read(tmp_path, "\n".join(text for text, _ in lines))
    expected = [(number, words) for number, (_, words) in enumerate(lines, 1) if words]
    for message, (number, words) in zip(str(failure.value).splitlines(), expected, strict=True):
        assert f", line {number}: " in message and words in message


def test_only_ten_mistakes_are_shown(tmp_path):
    with pytest.raises(ConfigError, match=r"line 17: .*\nand 15 more\.$"):
        read(tmp_path, CLEAN + "".join(f"key{number}: 1\n" for number in range(25)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN + "#" * 300_000, "limit for a config"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        (CLEAN + f"crossval:\n  grid:\n    model.k: {[1] * 200}\n    model.metric: {['l1'] * 200}", "40,000"),
    ],
    ids=["size", "aliases", "cycle", "depth", "grid"],
)
def test_input_past_a_limit_is_refused(tmp_path, text, words):
    with pytest.raises(ConfigError, match=words):
        read(tmp_path, text)


def test_paths_start_at_the_file_but_overrides_at_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    text = "data: {source: 007}\nmodel: knn"
    assert read(tmp_path, text).data.source == str(tmp_path.resolve() / "007")
    assert read(tmp_path, text, ["data.source=./digits"]).data.source == str(
        tmp_path.resolve() / "here/digits"
    )


def test_overrides_reach_features_by_type_and_whole_grid_keys():
    config = load_config(
        "digits", ["features.hog.cell=2", "features=[hog]", "crossval.grid.model.metric=[L1, l2]"]
    )
    assert config.features[0].cell == 2
    points = [candidate.params for candidate in expand_grid(config, config.crossval.grid)]
    assert points[:3] == [{"model.k": k, "model.metric": m} for k, m in [(1, "l1"), (1, "l2"), (3, "l1")]]


def test_another_model_type_drops_only_the_files_options_that_it_lacks():
    config = load_config("knn", ["model.reg=0.5", "model.type=softmax"])
    assert (config.model.type, config.model.reg, config.crossval.grid) == ("softmax", 0.5, {})
    with pytest.raises(ConfigError, match=r"--set model\.k: .*unknown key"):
        load_config("knn", ["model.type=softmax", "model.k=3"])


def test_a_key_that_is_set_leaves_the_grid():
    assert load_config("knn", ["model.k=7"]).crossval.grid == {}


def test_a_grid_over_kinds_applies_options_where_they_exist():
    grid = {
        "features.hog.cell": [2],
        "features": [["pixels"], ["hog"]],
        "model.type": ["knn", "ridge"],
        "model.k": [3],
    }
    config = load_config({"data": "digits", "model": "knn", "crossval": {"grid": grid}})
    assert [sorted(candidate.params) for candidate in expand_grid(config, config.crossval.grid)] == [
        ["features", "model.k", "model.type"],
        ["features", "model.type"],
        ["features", "features.hog.cell", "model.k", "model.type"],
        ["features", "features.hog.cell", "model.type"],
    ]


@pytest.mark.parametrize("name", presets())
def test_each_preset_is_valid_and_opens_with_its_result(name):
    assert load_config(name).name == name
    assert presets()[name].read_text(encoding="utf-8").startswith("# Expect ")


WORDS = "data source train model type k reg features hog cell preprocessing pca components crossval grid seed"
KEYS = st.sampled_from(WORDS.split())
DOTTED = st.lists(KEYS, min_size=1, max_size=4).map(".".join)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.booleans() | st.text(max_size=4) | KEYS | st.just("knn"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | DOTTED, inner, max_size=3),
    max_leaves=8,
)
FUZZ = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def loads_or_is_refused(*arguments):
    try:
        config = load_config(*arguments)
    except ConfigError as failure:
        return max(map(len, str(failure).splitlines())) < 600
    return config.recipe(are_images=True).model is config.model


@FUZZ
@given(st.dictionaries(DOTTED | DOTTED.map("crossval.grid.{}".format), VALUES, max_size=3))
def test_any_override_loads_or_is_refused(overrides):
    assert loads_or_is_refused(
        "digits", [f"{key}={yaml.safe_dump(value)}" for key, value in overrides.items()]
    )


@FUZZ
@given(
    st.integers(0, 400),
    st.integers(0, 9),
    st.binary(max_size=3) | st.text("[]{}:-&*!?|\t\n \"'#<", max_size=4),
)
def test_any_damaged_file_loads_or_is_refused(tmp_path_factory, start, length, patch):
    text = presets()["knn"].read_bytes()
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_bytes(
        text[:start] + (patch.encode() if isinstance(patch, str) else patch) + text[start + length :]
    )
    assert loads_or_is_refused(path)

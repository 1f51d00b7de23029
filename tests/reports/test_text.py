import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from imgcls.reports.build import report
from imgcls.reports.charts import shorten
from imgcls.reports.fonts import FONT, cover_glyphs, letter_width
from imgcls.reports.wording import duration
from tests.helpers import write_classes
from tests.reports.pages import AWKWARD_NAMES, Page, make_run


def test_names_stay_text_with_no_warning_even_where_no_font_has_them(tmp_path, capfd):
    names = [*AWKWARD_NAMES, "\U0010fffd" * 40, "W" * 60, "bell\a"]
    data = write_classes(tmp_path / "<i>data", names, 12, size=8, noise=200)
    run = make_run(tmp_path / "<b>$run", data)
    capfd.readouterr()
    page = Page(report([run]))
    assert capfd.readouterr().err == ""
    assert {*AWKWARD_NAMES, "bell\\x07"} <= set(page.panels["Confusion matrix"].chart_texts)
    assert set(AWKWARD_NAMES) <= set(page.panels["The mean image"].texts)
    assert "k-NN on <i>data" in page.header.texts and not {"script", "i"} & set(page.tags)


def test_a_letter_that_the_default_font_lacks_is_drawn_in_one_that_has_it():
    # Matplotlib ships STIX, which has it.
    letter, figure = (
        "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}",
        Figure(),
    )
    text = figure.text(0, 0, f"a {letter}")
    cover_glyphs(figure)
    assert [bool(get_font(findfont(name)).get_char_index(ord(letter))) for name in text.get_fontfamily()] == [
        False,
        True,
    ]
    assert text.get_fontfamily()[0] == FONT


@pytest.mark.parametrize("letter", ["i", "W", "猫"])
def test_a_long_name_keeps_both_ends_within_its_width(letter):
    short = shorten(f"a{letter * 80}z", 14)
    assert short[0] + short[-1] == "az" and "…" in short
    assert 10 < sum(map(letter_width, short)) < 14.5


def test_durations():
    expected = {2e-5: "20 µs", 0.0123: "12.3 ms", 0.9999: "1 s", 119: "119 s", 150: "2.5 min", 9000: "2.5 h"}
    assert {seconds: duration(seconds) for seconds in expected} == expected

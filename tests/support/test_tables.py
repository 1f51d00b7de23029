import csv

from markdown_it import MarkdownIt

from imgcls.support.tables import Table


def test_csv_disarms_formulas_but_leaves_numbers(tmp_path):
    cells = ["=1+1", "+x", "-x", "@a", " =1", "-1.5", "+3", -2, "猫", 'a,"b"\nc']
    Table(["=name"], [[cell] for cell in cells]).write_csv(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        read = [row[0] for row in csv.reader(file)]
    assert read == ["'=name", "'=1+1", "'+x", "'-x", "'@a", "' =1", "-1.5", "+3", "-2", "猫", 'a,"b"\nc']


def test_markdown_shows_names_as_they_are():
    names = ["<script>", "[a](b)", "a|b", "*x*", "_x_", "two_loops", "`x`", "&amp;", "back\\slash"]
    tokens = MarkdownIt().enable("table").parse(Table(["name"], [[name] for name in names]).markdown())
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    assert [[(child.type, child.content) for child in cell] for cell in cells] == [
        [("text", n)] for n in names
    ]


def test_markdown_spells_out_control_characters_wherever_they_stand():
    text = "a\x1b[2J\rb\u202e\u2028<c>"
    lines = Table([text], [[text]], caption=text).markdown().split("\n")
    shown = r"a\\x1b\[2J\\rb\\u202e \<c\>"
    assert lines == [f"| {shown} |", "| --- |", f"| {shown} |", "", shown, ""]

import sys

from recordio.cli.terminal import show_table

WORDS = "one two three four five six seven eight nine"


def lines_on_terminal(row, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    show_table([], [row])
    return capsys.readouterr().out.splitlines()


def test_a_terminal_gets_the_last_column_folded_under_itself(capsys, monkeypatch):
    lines = lines_on_terminal(["key", WORDS], capsys, monkeypatch)
    assert lines == ["key  one two three four five six seven", "     eight nine"]


def test_with_no_room_the_last_column_goes_below_and_the_key_stays_whole(capsys, monkeypatch):
    lines = lines_on_terminal(["k" * 50, WORDS], capsys, monkeypatch)
    assert lines == ["k" * 50, "    one two three four five six seven", "    eight nine"]


def test_a_pipe_gets_one_line_a_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    show_table([], [["key", WORDS]])
    assert capsys.readouterr().out == f"key  {WORDS}\n"

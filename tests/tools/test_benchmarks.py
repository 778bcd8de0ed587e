import runpy


def test_a_row_is_redone_alone_and_the_text_around_it_stays(repo_root):
    tables = runpy.run_path(repo_root / "tools/benchmarks/tables.py")
    update, faster, scaled = (tables[name] for name in ("update", "faster", "scaled"))
    rows = [faster("FH", "A", 0.1, 1), faster("FH", "B", 0.1, 0.3), scaled("FH", "A", 1, 9)]
    page = update("# Speed\n", rows) + "\nThe method.\n"

    redone = update(page, [faster("FH", "A", 0.25, 1)])

    old = "| FH | A | 100 ms | 1 s | 10.0x as fast |"
    new = "| FH | A | 250 ms | 1 s | 4.0x as fast |"
    assert old in page and redone == page.replace(old, new)
    assert update(redone, [faster("RLE", "A", 1, 2)]).index("RLE") < redone.index("Ten times")


def test_stages_replace_the_old_ones_and_sum_to_a_hundred(repo_root):
    tables = runpy.run_path(repo_root / "tools/benchmarks/tables.py")
    update, shares = tables["update"], tables["shares"]
    page = update(update("", shares({"Old": 1})) + "\nText.\n", shares(dict.fromkeys("ABC", 1)))
    assert page.endswith("---|\n| A | 1 s | 34% |\n| B | 1 s | 33% |\n| C | 1 s | 33% |\n\nText.\n")

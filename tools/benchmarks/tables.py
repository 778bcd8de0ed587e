"""The Markdown tables of the benchmarks. A page's tables are found by their headers."""

MODELS = "Work, file to RLE", "Beside", "sampfx", "That takes", "Result", "Target", "Met"
PEERS = "Work", "Peer", "sampfx", "Peer takes", "Result", "Target", "Met"
SCALING = "Work", "Ten times the", "Before", "After", "Result", "Target", "Met"
STAGES = "Stage", "Time", "Share"
# The cells that name a row.
KEY_CELLS = {MODELS: 2, PEERS: 2, SCALING: 2, STAGES: 1}


def update(page, rows):
    """Put each (table, cells) in the place of the row of that name, or at its table's end.

    Stages are shares of one whole, so they replace all that were there.
    """
    lines = page.splitlines()
    if _line(STAGES) in lines and any(table == STAGES for table, _ in rows):
        at = lines.index(_line(STAGES)) + 2
        while at < len(lines) and lines[at].startswith("|"):
            del lines[at]
    for table, cells in rows:
        if _line(table) not in lines:
            lines += [""] * bool(lines) + [_line(table), "|---" * len(table) + "|"]
        at, name = lines.index(_line(table)) + 2, _line(cells[: KEY_CELLS[table]])
        while at < len(lines) and lines[at].startswith("|") and not lines[at].startswith(name):
            at += 1
        found = at < len(lines) and lines[at].startswith(name)
        lines[at : at + found] = [_line(cells)]
    return "\n".join(lines) + "\n"


def render(rows):
    return update("", rows)


def faster(work, peer, ours, theirs, target, table=PEERS):
    """A row in which sampfx should be `target` times as fast, unless that is None."""
    ratio = theirs / ours
    cells = duration(ours), duration(theirs), f"{ratio:.1f}x as fast"
    goal = ("", "") if target is None else (f"{target}x", verdict(ratio >= target))
    return table, (work, peer, *cells, *goal)


def passes(work, ours, unit, target):
    cells = duration(ours), duration(unit), f"{ours / unit:.2f} passes", f"at most {target}"
    return MODELS, (work, "ResNet-50", *cells, verdict(ours <= target * unit))


def shares(times):
    """A row for each stage, in whole percent that sum to 100: the largest remainders round up."""
    exact = {stage: 100 * seconds / sum(times.values()) for stage, seconds in times.items()}
    lacking = 100 - sum(map(int, exact.values()))
    raised = sorted(exact, key=lambda stage: -(exact[stage] % 1))[:lacking]
    return [
        (STAGES, (stage, duration(seconds), f"{int(exact[stage]) + (stage in raised)}%"))
        for stage, seconds in times.items()
    ]


def scaled(work, what, before, after):
    cells = duration(before), duration(after), f"{after / before:.1f}x the time", "at most 12x"
    return SCALING, (work, what, *cells, verdict(after <= 12 * before))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def memory(size):
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def verdict(met):
    return "yes" if met else "**no**"


def _line(cells):
    return f"| {' | '.join(cells)} |"

"""The Markdown tables of the benchmarks. A page's tables are found by their headers."""

MODELS = "Work, from file to RLE masks", "Peer", "sampfx", "The peer", "Ratio"
PEERS = "Work", "Peer", "sampfx", "The peer", "Ratio"
SCALING = "Work", "Ten times the", "Before", "After", "Ratio"
SCENES = "Scene", "Model and options", "Result", "Time", "Passes"
STAGES = "Stage", "Time", "Share"
# The cells that name a row.
KEY_CELLS = {MODELS: 2, PEERS: 2, SCALING: 2, SCENES: 2, STAGES: 1}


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


def faster(work, peer, ours, theirs, table=PEERS):
    return table, (work, peer, duration(ours), duration(theirs), f"{theirs / ours:.1f}x as fast")


def passes(work, ours, unit):
    return MODELS, (work, "ResNet-50", duration(ours), duration(unit), f"{ours / unit:.2f} passes")


def scene(name, how, result, seconds, unit):
    return SCENES, (name, how, result, duration(seconds), f"{seconds / unit:.1f}")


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
    cells = duration(before), duration(after), f"{after / before:.1f}x the time"
    return SCALING, (work, what, *cells)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def memory(size):
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _line(cells):
    return f"| {' | '.join(cells)} |"

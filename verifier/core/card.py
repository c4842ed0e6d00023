"""A verdict as a notebook shows it. A notebook may strip style sheets and has themes of its own, so styles are
inline and text inherits its colour."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from provenance.text import counted, plain
from verifier.core.figures import Figure

COLOURS = {"allow": "#087a66", "certified": "#087a66", "hold": "#946200", "block": "#c2350e", "violated": "#c2350e"}
FRAME = "background:#8881;padding:.7em 1em;line-height:1.7;overflow-wrap:anywhere;border-left:5px solid"


def card(
    decision: str,
    note: str,
    figures: Sequence[Figure],
    coverage: str,
    findings: Sequence[tuple[str, str, str]],
    claims: Iterable[tuple[str, str]],
    lists: Mapping[str, Sequence[str]],
) -> str:
    """`findings` are decision, contract and message. Of `lists`, the blind regions start open unless the run blocks."""
    rows = [f'<b style="font-size:1.5em">{decision.upper()}</b> {note}']
    rows += (f"<b>{_text(str(each))}</b>" if each.checked else _text(str(each)) for each in figures[:10])
    rows += [f"and {counted(len(figures) - 10, 'more value')}"] if figures[10:] else []
    rows += [f"Coverage: {coverage}"] if coverage else []
    rows += (f"{_pill(said)} <b>{contract}</b> {_text(message)}" for said, contract, message in findings[:10])
    rows += [f"and {counted(len(findings) - 10, 'more finding')}"] if findings[10:] else []
    rows += ["&emsp;".join(f"{name}&nbsp;{_pill(status)}" for name, status in claims)]
    for title, messages in lists.items():
        opened = " open" * (title == "blind region" and decision != "block")
        items = "".join(f"<li>{_text(message)}</li>" for message in messages[:50])
        summary = f'<summary style="display:list-item">{counted(len(messages), title)}</summary>'
        rows += [f'<details{opened}>{summary}<ul style="margin:0">{items}</ul></details>'] if messages else []
    body = "\n".join(f"<div>{row}</div>" for row in rows if row)
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{FRAME} {COLOURS[decision]}">{body}</div>'


def _pill(word: str) -> str:
    style = f"background:{COLOURS.get(word, '#667085')};color:#fff;border-radius:1em;padding:.1em .6em;font-weight:600"
    return f'<span style="{style}">{word}</span>'


def _text(message: str) -> str:
    return escape(plain(message[:2000]))

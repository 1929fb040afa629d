"""The documentation comment of a declaration."""

from .outline import Statement
from .text import UserText


def doc_comment(source: UserText, statement: Statement) -> str | None:
    """The `///`, `//!`, `/**` or `/*!` text that ends right above a statement."""
    lines: list[str] = []
    below = statement.start
    for comment in reversed(source.comments(statement.gap, statement.start)):
        # Line numbers, since the preprocessor may put a line marker in place of empty lines.
        file, line = source.location(comment.end() - 1)
        file_below, line_below = source.location(below)
        if file != file_below or line_below - line > 1:
            break
        trails_code = b"\n" not in source.text[statement.gap : comment.start()]
        below = comment.start()
        text = comment[0].decode(errors="replace")
        if line > line_below:  # g++ wrote each CRLF of a block comment as two line breaks
            text = text.replace("\n\n", "\n")
        is_doc = text[:3] in ("///", "//!", "/**", "/*!") and text[3:4] not in ("/", "*", "<")
        if is_doc and text.startswith("/*") and not lines:
            lines = _block_lines(text[3:-2].rstrip("*"))
            break
        if is_doc and text.startswith("//") and not trails_code:
            lines.insert(0, text[3:])
        elif lines:
            break
    return "\n".join(_dedent(lines)).strip("\n") or None


def _block_lines(body: str) -> list[str]:
    first, *rest = body.replace("\r\n", "\n").split("\n")
    if all(line.lstrip().startswith("*") for line in rest if line.strip()):
        rest = [line.lstrip()[1:] for line in rest]
    return [first.strip(), *_dedent(rest)]


def _dedent(lines: list[str]) -> list[str]:
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[margin:].rstrip() for line in lines]

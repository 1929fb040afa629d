import pytest

from tests.optional_programs import HOST_COMPILERS

from .support import declaration


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
@pytest.mark.parametrize(
    ("above", "doc"),
    [
        (b"/// One.\n///\n///   Two.\n", "One.\n\n  Two."),
        (b"\xef\xbb\xbf/// One.\r\n/// Two.\r\n", "One.\nTwo."),
        (b"/**\r\n * One.\r\n *\r\n *   Two.\r\n */\r\n", "One.\n\n  Two."),
        (b"/*! One.\n    Two. */ ", "One.\nTwo."),
        (b"// Licence.\n//! One.\n// NOLINTNEXTLINE\n", "One."),
        (b"/// Elsewhere.\n\n/// One.\ntemplate <class T>\n[[nodiscard]] static\n", "One."),
        ("/// Größe, 大小\n".encode(), "Größe, 大小"),
        (b"/// caf\xe9\n", "caf\ufffd"),
        (b'/// "a" \\n ??/ */ %s {\n', '"a" \\n ??/ */ %s {'),
        (b"/** Of g. */ int g(); /** One. */ ", "One."),
        (b"/* Tile.\n */ #define TILE 2\n/// One.\n", "One."),
        (b"/** Of g. */ int g(); ", None),
        (b"// Plain.\n/* Plain. */\n", None),
        (b"////////\n/******/\n/**/\n", None),
        (b"/// Of the file.\n\n", None),
        (b"/// Of the macro.\n#define X\n", None),
        (b"/// Of g.\nvoid g();\n", None),
        (b"int x;  /// Of x.\n", None),
        (b"int x;\n///< Of x.\n", None),
    ],
)
def test_doc_comment(above, doc, compiler):
    assert declaration(above + b"int f();", compiler=compiler)["doc"] == doc

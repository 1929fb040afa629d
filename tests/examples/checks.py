"""The examples against torch: one set of checks for the CPU, the emulated GPU and a real one."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from tests.helpers import EXAMPLES

NAMES = ("add_one", "rms_norm", "softmax", "transpose")
FUNCTIONS = [
    "add_one",
    "softmax",
    "transpose",
    *(f"rms_norm<{each}>" for each in ("float", "tfk::f16", "tfk::bf16")),
]
# Either side of a vector, a warp and a block, and several rounds of a block.
ROW_SHAPES = [(1,), (2, 3), (3, 8), (2, 2, 33), (3, 136), (2, 1027), (2, 4104), (0, 8), (3, 0)]
# A head that is no whole number of warps or vectors, and a usual one.
ATTENTION_INSTANCES = [(torch.float32, 40), (torch.bfloat16, 128)]
MARGIN, UNTOUCHED = 16, -77.0


def sources(*suffixes):
    return [EXAMPLES / f"{name}{suffix}" for name in NAMES for suffix in suffixes]


def attention_in_torch(q, k, v, lengths, scale=None):
    """In float64 on the CPU, a sequence at a time."""
    result = torch.zeros(q.shape, dtype=torch.float64)
    for i, length in enumerate(lengths.clamp(0, k.shape[2]).tolist()):
        if length:
            parts = (x.cpu().double() for x in (q[i, :, None], k[i, :, :length], v[i, :, :length]))
            result[i] = F.scaled_dot_product_attention(*parts, scale=scale, enable_gqa=True)[:, 0]
    return result.to(q)


class _Checks:
    device = "cpu"

    def random(self, shape, dtype=torch.float32, offset=0):
        """Starts `offset` elements past an aligned address, and has NaN on both sides."""
        count = math.prod(shape)
        buffer = torch.full((2 * MARGIN + offset + count,), math.nan, dtype=dtype)
        inside = slice(MARGIN + offset, MARGIN + offset + count)
        buffer[inside] = 3 * torch.randn(count, generator=torch.Generator().manual_seed(count))
        return buffer.to(self.device)[inside].view(shape)

    def check(self, kernel, inputs, expected, offset=0, **tolerance):
        """With the output allocated, and with it given, in a buffer whose ends must not change."""
        assert_close(kernel(*inputs), expected, equal_nan=True, **tolerance)
        start, count = MARGIN + offset, expected.numel()
        buffer = expected.new_full((start + count + MARGIN,), UNTOUCHED)
        out = buffer[start : start + count].view(expected.shape)
        assert kernel(*inputs, out) is out
        assert_close(out, expected, equal_nan=True, **tolerance)
        assert (buffer[:start] == UNTOUCHED).all()
        assert (buffer[start + count :] == UNTOUCHED).all()


class ExampleChecks(_Checks):
    """Subclass it, with `device`, and an `examples` fixture that has the four functions."""

    @pytest.mark.parametrize("shape", [(), (0,), (3,), (4, 256), (1025,), (3, 23_001)])
    def test_add_one(self, examples, shape):
        for x_offset, y_offset in (0, 0), (1, 0), (0, 2):
            x = self.random(shape, offset=x_offset)
            self.check(examples.add_one, [x], x + 1, y_offset, rtol=0, atol=0)

    def test_add_one_in_place(self, examples):
        x = self.random((1030,))
        expected = x + 1
        assert torch.equal(examples.add_one(x, x), expected)

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
    def test_rms_norm(self, examples, dtype):
        cases = [(shape, (0, 0, 0)) for shape in ROW_SHAPES]
        cases += [((2, 64), offsets) for offsets in ((1, 0, 0), (0, 2, 0), (0, 0, 1))]
        for shape, (x_offset, w_offset, y_offset) in cases:
            x, w = self.random(shape, dtype, x_offset), self.random(shape[-1:], dtype, w_offset)
            expected = F.rms_norm(x.cpu().double(), shape[-1:], w.cpu().double(), 1e-6)
            self.check(examples.rms_norm, [x, w], expected.to(x), y_offset)

    def test_rms_norm_takes_eps_and_sums_in_float32(self, examples):
        x = 20 * self.random((2, 512), torch.float16)  # The squares' sum overflows float16.
        w = self.random((512,), torch.float16)
        expected = F.rms_norm(x.float(), (512,), w.float(), 5000.0).half()
        assert_close(examples.rms_norm(x, w, eps=5000.0), expected)

    @pytest.mark.parametrize("shape", ROW_SHAPES)
    def test_softmax(self, examples, shape):
        for x_offset, y_offset in (0, 0), (1, 0), (0, 2):
            x = self.random(shape, offset=x_offset)
            expected = torch.softmax(x.double(), -1).float()
            self.check(examples.softmax, [x], expected, y_offset, rtol=1e-5, atol=0)

    @pytest.mark.parametrize("cols", [7, 1100])
    def test_softmax_of_masked_huge_and_undefined_rows(self, examples, cols):
        x = self.random((8, cols))
        x[0, :-2] = -math.inf
        x[1] = -math.inf
        x[2, 1] = math.inf
        x[3, 0] = x[4, -1] = math.nan
        x[5] *= 1e30
        x[6] = torch.finfo(torch.float32).min
        x[7] -= 1e4
        self.check(examples.softmax, [x], torch.softmax(x, -1), rtol=1e-5, atol=0)

    @pytest.mark.parametrize("shape", [(1, 1), (4, 8), (33, 65), (68, 36), (64, 7), (0, 4), (4, 0)])
    def test_transpose(self, examples, shape):
        rows, cols = shape
        large = self.random((2 * rows + 4, 3 * cols + 4))
        views = [
            self.random(shape),
            self.random((cols, rows)).T,
            large[:rows, :cols],
            large[:rows, 1 : cols + 1],
            large[: 2 * rows : 2, : 3 * cols : 3],
            large[:1, :cols].expand(shape),
        ]
        for x in views:
            self.check(examples.transpose, [x], x.T, rtol=0, atol=0)
        self.check(examples.transpose, [views[0]], views[0].T, offset=1, rtol=0, atol=0)


class AttentionChecks(_Checks):
    """Likewise, with an `attention` fixture."""

    def attention_inputs(self, dtype, hk, g, s, size, lengths):
        """The cache is NaN past each sequence's end."""
        generator = torch.Generator().manual_seed(s)
        q = self.random((len(lengths), hk * g, size), dtype)
        k, v = (self.random((len(lengths), hk, s, size), dtype) for _ in "kv")
        v.copy_(torch.randn(v.shape, generator=generator))
        for i, length in enumerate(lengths):
            k[i, :, max(length, 0) :] = v[i, :, max(length, 0) :] = math.nan
        k /= 8  # Or one key would take nearly all the weight.
        return [q, k, v, torch.tensor(lengths, dtype=torch.int32, device=self.device)]

    @pytest.mark.parametrize(("dtype", "size"), ATTENTION_INSTANCES, ids=str)
    def test_attention(self, attention, dtype, size):
        cases = [(2, 3, 37, [37, 1, 9]), (1, 2, 5, [0, 99, -1]), (3, 1, 8, [8])]
        cases += [(2, 2, 0, [0, 3]), (2, 2, 4, []), (2, 0, 4, [4])]
        for hk, g, s, lengths in cases:
            inputs = self.attention_inputs(dtype, hk, g, s, size, lengths)
            self.check(attention, inputs, attention_in_torch(*inputs))

    @pytest.mark.parametrize("scale", [0, -0.5, 1000])  # The last would overflow a plain softmax.
    def test_attention_takes_a_scale(self, attention, scale):
        inputs = self.attention_inputs(torch.float32, 2, 2, 20, 40, [20, 11])
        assert_close(attention(*inputs, scale=scale), attention_in_torch(*inputs, scale))

    def test_attention_refuses_heads_that_make_no_groups(self, attention):
        q, *rest = self.attention_inputs(torch.float32, 2, 2, 4, 40, [4])
        with pytest.raises(ValueError, match=r"attention\(\): .*hk\*g"):
            attention(q[:, :3], *rest)


class MatmulChecks(_Checks):
    """Likewise, with a `matmul` fixture."""

    @pytest.mark.parametrize("tiles", [{}, {"BM": 16, "BN": 64, "BK": 8}], ids=str)
    def test_matmul(self, matmul, tiles):
        for m, k, n in (1, 1, 1), (32, 16, 64), (33, 17, 70), (0, 3, 2), (2, 0, 3):
            a, b = self.random((m, k)), self.random((k, n), offset=1)
            expected = (a.cpu().double() @ b.cpu().double()).to(a)
            self.check(matmul.specialize(**tiles), [a, b], expected, rtol=1e-5, atol=1e-4)


class TileChecks:
    """Likewise, with a `tiles` fixture that has the functions of gpu/tiles.cu."""

    device = "cpu"

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize("at", [(0, 0, 0), (1, 2, 3), (-1, -2, -3), (3, 6, 9), (9, 0, 0)])
    def test_tile_is_masked_at_the_edges(self, tiles, shared, at):
        x = torch.arange(4 * 8 * 24.0, device=self.device).view(4, 8, 24)[..., ::2].half()
        x = x.transpose(0, 2).contiguous().transpose(0, 2)
        window = tuple(slice(10 + i, 10 + i + size) for i, size in zip(at, (2, 5, 7), strict=True))
        padded = F.pad(x.float(), (10,) * 6, value=-1)
        tile = tiles.read_tile(x, *at, shared)
        assert torch.equal(tile, padded[window])

        padded[window] = 1000 + tile
        tiles.write_tile(1000 + tile, x, *at, shared)
        assert torch.equal(x, padded[10:-10, 10:-10, 10:-10].half())

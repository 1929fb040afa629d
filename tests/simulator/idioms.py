"""What idioms.cu must compute. A subclass gives `idioms`, the module, and `device`."""

import math
from pathlib import Path

import pytest
import torch

SOURCE = Path(__file__).with_suffix(".cu")


class IdiomChecks:
    device = "cpu"

    def numbers(self, count, dtype=torch.float32):
        return (torch.arange(count, device=self.device) * 37 % 10).to(dtype)

    def on_device(self, *shape, dtype=torch.int32):
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def test_threads_may_return_before_a_barrier(self, idioms):
        x = self.numbers(50)
        assert torch.equal(idioms.return_early(x), x.flip(0))

    def test_many_threads_may_write_one_value(self, idioms):
        assert idioms.any_positive(self.numbers(128)).item() == 1

    def test_cas_loop_may_start_from_a_plain_read(self, idioms):
        assert idioms.largest_by_cas(self.numbers(128)).item() == 9

    def test_fence_and_atomic_hand_over_to_the_last_block(self, idioms):
        x = self.numbers(128)
        assert [idioms.sum_by_last_block(x).item() for _ in range(2)] == [x.sum().item()] * 2

    def test_lock_orders_its_holders(self, idioms):
        assert idioms.count_under_a_lock(self.on_device(2)).tolist() == [0, 120]

    def test_thread_may_spin_until_a_later_one_has_run(self, idioms):
        assert idioms.wait_for_a_later_warp(self.on_device(1)).item() == 42

    def test_inplace_output_may_be_the_input(self, idioms):
        x = self.numbers(32) + 3
        expected = x - x[0]
        assert torch.equal(idioms.subtract_first(x, x), expected)

    def test_syncwarp_orders_shared_memory(self, idioms):
        x = self.numbers(32)
        assert idioms.sum_with_syncwarp(x).item() == x.sum().item()

    def test_atomics_in_dynamic_shared_memory(self, idioms):
        x = self.numbers(128, torch.int32)
        assert idioms.histogram(x).tolist() == x.bincount().tolist()

    def test_threads_may_write_neighbouring_bytes(self, idioms):
        assert idioms.neighbouring_bytes(self.on_device(64, dtype=torch.int8)).tolist() == [
            *range(64)
        ]

    def test_padding_of_a_struct_may_be_copied(self, idioms):
        assert idioms.padded_struct(self.on_device(2, dtype=torch.float32)).tolist() == [2, 1]

    def test_shuffles_and_votes(self, idioms):
        def row(lane):
            up, down = lane - 2 * (lane % 16 >= 2), lane + 2 * (lane % 16 < 14)
            pair, equal = lane ^ 1 if lane < 4 else -1, 255 << lane // 8 * 8
            return [
                lane // 8 * 8 + 3,
                up,
                down,
                lane ^ 5,
                0x49249249,
                2,
                pair,
                equal,
                496,
                2,
                2,
                32,
            ]

        expected = torch.tensor([row(thread % 32) for thread in range(64)]).int()
        assert idioms.warp_functions(self.on_device(64, 12)).tolist() == expected.tolist()

    def test_cooperative_groups(self, idioms):
        x = self.numbers(64, torch.int32)
        tiles, ones = x.cpu().view(8, 8), torch.ones(8, 8, dtype=torch.int64)
        columns = [tiles.sum(1, True), tiles.cumsum(1), tiles.cumsum(1) - tiles, tiles[:, 2:3]]
        columns.append(100 * torch.arange(8)[:, None] + 8)
        assert idioms.groups(x).T.tolist() == [(each * ones).flatten().tolist() for each in columns]

    def test_cub(self, idioms):
        x = self.numbers(96, torch.int32) + torch.arange(96, device=self.device).int() // 40
        y, totals = idioms.with_cub(x)
        x = x.cpu()
        before, pairs = x.cumsum(0) - x, (x + 1).cumsum(0)
        largest_before = torch.cat([torch.tensor([5]), x[:-1]]).cummax(0).values
        columns = [before, x.sum().expand(96), before + 1000, largest_before]
        columns += [x.view(3, 32).cumsum(1).flatten(), pairs - 1, pairs]
        assert y.T.tolist() == [each.tolist() for each in columns]
        assert totals.tolist() == [x.sum(), x[:40].max(), x[32:64].sum()]

    def test_half_and_bfloat16(self, idioms):
        x = (self.numbers(64) / 7).half()
        y, total = torch.empty_like(x), self.on_device(2, dtype=torch.bfloat16)
        count = self.on_device(2, dtype=torch.float16)
        idioms.halves(x, y, total, count)
        others = x.view(16, 2, 2).flip(1).flatten()
        assert torch.equal(y, (x.double() * others.double() + 1).half())
        assert (total[0], count[0]) == ((x[::2] > 0).sum(), 32)

    def test_math_intrinsics(self, idioms):
        y = idioms.intrinsics(torch.tensor([4, 1e-10], device=self.device))
        expected = [0.5, math.exp(4), 0.25, 1, 0.225312055, 2**-21, -(2**-22), -5, 2**31 - 1, 29]
        expected += [2**29, 0x07050301, 2**-8, 1, 4, 0.5]
        assert y.tolist() == pytest.approx(expected, rel=1e-6)

    def test_device_variables_runtime_calls_and_every_form_of_launch(self, idioms):
        x = self.numbers(8)
        count, y = idioms.runtime_calls(x)
        assert (count, y.tolist()) == (8, [2 * (i % 4 + 1) ** 2 * x[i].item() for i in range(8)])

    def test_resident_grid_with_more_than_48_kb_of_shared_memory(self, idioms):
        x = self.numbers(1000)
        assert torch.equal(idioms.large_shared(x), x)

    def test_groups_may_be_sized_at_run_time(self, idioms):
        y = idioms.groups_sized_at_run_time(self.on_device(5))
        assert y.tolist() == [*(sum(range(i, i + 16)) for i in range(0, 64, 16)), 64]

    def test_argmax_takes_the_first_of_equals(self, idioms):
        assert idioms.first_largest(self.numbers(64)).item() == 7

    def test_math_function_writes_its_results_by_pointer(self, idioms):
        y, exponent = idioms.results_by_pointer(6, self.numbers(3), self.on_device(1))
        assert (y.tolist(), exponent.item()) == ([0, 1, 0.75], 3)

    def test_packed_integers_and_halves(self, idioms):
        y = idioms.packed(0x7F80FF05, 0xFF010205, self.on_device(7))
        expected = [0x7E81010A, 0x7F80FD00, 0xFFFFFFFF, 0xFF, 0xFFFF, 2, 448]
        assert [each % 2**32 for each in y.tolist()] == expected

    def test_warp_may_poll_a_volatile_flag(self, idioms):
        assert idioms.flag_with_no_fence(self.on_device(1)).item() == 42

    def test_vectors_are_copied_whole(self, idioms):
        x = self.numbers(32)
        assert torch.equal(idioms.reverse_vectors(x), x.view(8, 4).flip(0).flatten())

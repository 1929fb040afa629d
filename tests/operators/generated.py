"""Random kernels and random calls of them, with the same arithmetic in plain torch operations.

With `total` a weighted sum of all that a kernel reads, plus the square of the first input that it
does not write, each result is `tanh(weight * mark * by * total)` or that without the `tanh`. The
`mark` differs between overloads. So a backward needs saved inputs, saved results and a scalar.
"""

import random
from dataclasses import dataclass

import torch

PRELUDE = """
#include <cmath>
using namespace tfk::cpu;
using tvm::ffi::TensorView;
template <class T> T& At(TensorView x, int64_t i, int64_t j) {
  return static_cast<T*>(x.data_ptr())[i * x.stride(0) + j * x.stride(1)];
}
"""

# "Filled" is an Out whose shape nothing gives, and "Changed" a plain tensor named in `writes`.
KINDS = ["In", "In", "InOut", "InOut", "Out", "Filled", "Plain", "Changed"]
FEEDS_TOTAL = ("In", "InOut", "Plain", "Changed")
WRITTEN = ("InOut", "Filled", "Changed")


@dataclass(frozen=True)
class Overload:
    dtype: str = "float"
    columns: str = "k"
    strided: bool = False
    mark: int = 1
    default: float = 0.5


FAMILIES = [
    [Overload()],
    [Overload(strided=True)],
    [Overload(), Overload(strided=True)],
    [Overload("double", mark=2, default=0.25), Overload()],
    [Overload(columns="3", mark=3), Overload(columns="4", mark=2)],
    [Overload(columns="4", mark=2), Overload()],
    [Overload(columns="3", mark=3, default=0.25), Overload(strided=True)],
]


class Kernel:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.name = f"k{seed}"
        self.overloads = FAMILIES[seed % len(FAMILIES)]
        self.literals = [int(each.columns) for each in self.overloads if each.columns != "k"]
        kinds = [rng.choice(["In", "InOut"]), *rng.choices(KINDS, k=rng.randint(0, 3))]
        if not set(kinds) & {"Out", *WRITTEN}:
            kinds.append(rng.choice(["Out", *WRITTEN]))
        self.model = "t0"  # It is typed, so it gives the sizes.
        self.kinds = dict(rng.sample([(f"t{i}", k) for i, k in enumerate(kinds)], len(kinds)))
        self.weights = {name: rng.choice([-1, -0.5, 0.75, 1.25]) for name in self.kinds}
        self.has_default = rng.random() < 0.6
        self.order = list(self.kinds)
        self.order.insert(len(kinds) if self.has_default else rng.randint(0, len(kinds)), "by")
        self.saturates = rng.random() < 0.5
        self.has_backward_kernel = rng.random() < 0.5
        self.inputs = [name for name in self.kinds if self.kinds[name] != "Out"]
        self.results = self.having("Out", *WRITTEN)
        self.squared = self.having("In", "Plain")[:1]
        self.saved = self.squared + self.results * self.saturates

    def having(self, *kinds):
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def overload_for(self, dtype, columns):
        return next(
            each
            for each in self.overloads
            if each.dtype == dtype and each.columns in ("k", str(columns))
        )

    def reference(self, values, by, overload):
        total = sum(self.weights[name] * values[name] for name in self.having(*FEEDS_TOTAL))
        total = total + sum(values[name] ** 2 for name in self.squared)
        results = {name: self.weights[name] * overload.mark * by * total for name in self.results}
        return {name: r.tanh() if self.saturates else r for name, r in results.items()}

    def functions(self):
        return [self.name] + [f"{self.name}_backward"] * self.has_backward_kernel

    def source(self):
        backwards = map(self._backward_source, self.overloads * self.has_backward_kernel)
        return "".join([*map(self._forward_source, self.overloads), *dict.fromkeys(backwards)])

    def operator(self, op, module):
        backward = module[f"{self.name}_backward"] if self.has_backward_kernel else self._backward()
        return op(module[self.name], backward=backward, writes=self.having("Changed"))

    def _forward_source(self, overload):
        def declared(name):
            kind = self.kinds.get(name)
            if name == "by":
                return "double by" + f" = {overload.default}" * self.has_default
            if kind in ("Plain", "Changed"):
                return f"TensorView {name}"
            dims = "_ _" if kind == "Filled" else f"n {overload.columns}"
            layout = ", tfk::strided" * (overload.strided and kind != "Out")
            return f'{kind.replace("Filled", "Out")}<{overload.dtype}, "{dims}"{layout}> {name}'

        def at(name):
            is_plain = self.kinds[name] in ("Plain", "Changed")
            return f"At<{overload.dtype}>({name}, i, j)" if is_plain else f"{name}(i, j)"

        terms = [f"{self.weights[name]} * {at(name)}" for name in self.having(*FEEDS_TOTAL)]
        terms += [f"{at(name)} * {at(name)}" for name in self.squared]
        lines = [f"double total = {overload.mark} * by * ({' + '.join(terms)});"]
        function = "std::tanh" * self.saturates
        lines += [f"{at(r)} = {function}({self.weights[r]} * total);" for r in self.results]
        return _function(self.name, map(declared, self.order), self.model, lines)

    def _gradients(self, at, mark):
        """The gradient of `total`, and from it that of each input that feeds it."""
        terms = [
            f"{self.weights[name]} * {at('grad_' + name)}"
            + f" * (1 - {at(name)} * {at(name)})" * self.saturates
            for name in self.results
        ]
        return f"{mark} * by * ({' + '.join(terms)})", {
            name: f"total * ({self.weights[name]}{f' + 2 * {at(name)}' * (name in self.squared)})"
            for name in self.having(*FEEDS_TOTAL)
        }

    def _backward_source(self, overload):
        total, gradients = self._gradients(lambda name: f"{name}(i, j)", overload.mark)
        access = {"In": "Out", "Plain": "Out", "InOut": "InOut", "Changed": "InOut"}
        typed = {f"grad_{name}": access.get(kind, "In") for name, kind in self.kinds.items()}
        typed |= dict.fromkeys(self.saved, "In")
        # With a strided overload beside a dense one, a gradient's layout would choose the mark.
        layout = ", tfk::strided" * all(each.strided for each in self.overloads)
        form = f'<{overload.dtype}, "n {overload.columns}"{layout}>'
        parameters = [f"{kind}{form} {name}" for name, kind in typed.items()]
        lines = [f"double total = {total};"]
        lines += [f"grad_{name}(i, j) = {value};" for name, value in gradients.items()]
        name = f"{self.name}_backward"
        return _function(name, ["double by", *parameters], f"grad_{self.model}", lines)

    def _backward(self):
        model = f"grad_{self.results[0]}"
        total, gradients = self._gradients(str, f"mark({model})")
        names = ["by", *self.saved, *(f"grad_{name}" for name in self.results)]
        results = "".join(f"{gradients.get(name)}, " for name in self.inputs)

        def mark(gradient):
            dtype = "double" if gradient.dtype.itemsize == 8 else "float"
            columns = next((size for size in self.literals if gradient.shape[1] == size), None)
            return self.overload_for(dtype, columns).mark

        scope = {"mark": mark, "__name__": __name__}
        exec(f"def backward({', '.join(names)}):\n total = {total}\n return {results}", scope)
        return scope["backward"]


def _function(name, parameters, model, lines):
    return f"""
void {name}({", ".join(parameters)}) {{
  for (int64_t i = 0; i < {model}.size(0); ++i)
    for (int64_t j = 0; j < {model}.size(1); ++j) {{ {" ".join(lines)} }}
}}"""


# For each kind of base: its shape, and its view number `slot`. Whole slots do not overlap.
SLOTS = 5
BASES = {
    "own": (lambda n, k: (n, k), lambda base, slot: base),
    "stacked": (lambda n, k: (SLOTS, n, k), lambda base, slot: base[slot]),
    "tall": (lambda n, k: (SLOTS * n, k), lambda base, slot: _rows(base, slot)),
    "interleaved": (lambda n, k: (n, k, SLOTS), lambda base, slot: base[..., slot]),
    "transposed": (lambda n, k: (SLOTS, k, n), lambda base, slot: base[slot].T),
}


def _rows(base, slot):
    """A slot such as 1.5 overlaps two others."""
    n = base.shape[0] // SLOTS
    return base.narrow(0, int(slot) * n + (slot != int(slot)), n)


class Call:
    """One call, on views of bases that are computed from `leaves`."""

    def __init__(self, kernel, seed):
        rng = random.Random(f"{kernel.name} {seed}")
        self.kernel = kernel
        wanted = rng.choice(kernel.overloads)
        n, k = rng.choice([2, 6]), rng.choice([3, 4, 7])
        k = k if wanted.columns == "k" else int(wanted.columns)
        self.overload = kernel.overload_for(wanted.dtype, k)
        self.dtype = getattr(torch, wanted.dtype)
        self.by = None if kernel.has_default and rng.random() < 0.6 else rng.choice([0.125, -0.75])
        self.dynamic, self.strict = rng.random() < 0.5, rng.random() < 0.3

        # A strided overload may be passed over for one that has the same mark and default.
        takes_gaps = wanted.strided and self.overload.mark == wanted.mark
        self.bases, self.places = [], {}
        written = kernel.having(*WRITTEN)
        for slot, name in enumerate(written + kernel.having("In", "Plain")):
            forms = list(BASES)
            # The bare call would take a view with gaps to a strided overload, with another mark.
            must_be_dense = name in written or any(each.strided for each in kernel.overloads)
            if must_be_dense and not takes_gaps and kernel.kinds[name] not in ("Changed", "Plain"):
                forms = forms[:3]
            shared = [i for i, form in enumerate(self.bases) if form in forms]
            shared = [i for i in shared if name not in written or self.bases[i] != "own"]
            if shared and rng.random() < 0.6:
                base = rng.choice(shared)
            else:
                base = len(self.bases)
                self.bases.append(rng.choice(forms))
            if name not in written:  # It may be, or overlap, another argument.
                slot = rng.randint(0, slot)
                if self.bases[base] == "tall" and slot < SLOTS - 1:
                    slot += rng.choice([0, 0.5])
            self.places[name] = base, slot
        generator = torch.Generator().manual_seed(seed)
        shapes = [BASES[form][0](n, k) for form in self.bases]
        self.values = [torch.rand(s, dtype=self.dtype, generator=generator) - 0.5 for s in shapes]
        self.needs_grad = [rng.random() < 0.7 for _ in shapes]
        self.compiles_whole = rng.random() < 0.5

    def __repr__(self):
        shown = {name: value for name, value in vars(self).items() if name != "values"}
        return f"{self.kernel.source()}\n{shown}, shapes {[each.shape for each in self.values]}"

    def leaves(self):
        pairs = zip(self.values, self.needs_grad, strict=True)
        return tuple(value.clone().requires_grad_(needed) for value, needed in pairs)

    def views(self, bases):
        places = self.places.items()
        return {name: BASES[self.bases[i]][1](bases[i], slot) for name, (i, slot) in places}

    def keywords(self):
        return {} if self.by is None else {"by": self.by}

    def reference(self, *leaves):
        """Gives the Outs, each divided by its width, and the bases as the call leaves them."""
        bases = [each * 1 for each in leaves]
        values = {name: view.clone() for name, view in self.views(bases).items()}
        by = self.overload.default if self.by is None else self.by
        results = self.kernel.reference(values, by, self.overload)
        for name in self.kernel.having(*WRITTEN):
            self.views(bases)[name].copy_(results[name])
        outs = [results[name] for name in self.kernel.having("Out")]
        return *(each / each.shape[1] for each in outs), *bases
